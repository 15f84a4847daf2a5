import { existsSync, statfsSync } from 'node:fs';
import { hostname } from 'node:os';
import { messageOf, type Problem, YardError } from '../../core/util/errors.js';
import { grpcCodeOf, NO_ANSWER, UNAVAILABLE } from '../../core/util/grpc.js';

/** With less than this left, a checkout or a database's next write fails. */
const MIN_FREE_BYTES = 2 ** 20;

/** Says so if the disk that holds a folder is full. */
export function diskFault(dir: string): YardError | undefined {
  if (!existsSync(dir)) return undefined;
  const { blocks, bavail, bfree, bsize } = statfsSync(dir);
  const freeBytes = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  // Some network file systems give no sizes at all.
  if (blocks === 0 || freeBytes >= MIN_FREE_BYTES) return undefined;
  return new YardError(
    'disk_full',
    `The disk that holds ${dir} on ${hostname()} is full. Work goes on once it has room.`,
  );
}

/** What an error comes to. On a full disk, anything can fail in any way. */
export function problemOf(dataDir: string, error: unknown): Problem {
  const message = messageOf(error);
  const fault = diskFault(dataDir);
  if (fault) return fault;
  // Removing the failed attempt's folder may have made room since.
  if (/ENOSPC|No space left on device/.test(message)) return { code: 'disk_full', message };
  const status = grpcCodeOf(error) ?? 0;
  if (status === UNAVAILABLE || NO_ANSWER.has(status))
    return {
      code: 'temporal_unreachable',
      message: `The worker on ${hostname()} could not reach Temporal: ${message}`,
    };
  return { code: error instanceof YardError ? error.code : 'internal_error', message };
}
