import { ApplicationFailure } from '@temporalio/common';
import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { FAILURE } from '../core/task/assignment.js';
import { rootMessageOf } from '../core/util/errors.js';
import { oneLine } from '../core/util/text.js';
import type { Log } from './telemetry/telemetry.js';

const REPEAT_AFTER_MS = 30_000;
const EXPECTED = new Set<unknown>([FAILURE.transient, FAILURE.trouble, FAILURE.elsewhere, FAILURE.invalidTask]);
let installed = false;

/** Sets up the SDK for this process: Yardmaster handles signals itself, and prints each warning once, as one line. */
export function installRuntime(say: Log): void {
  if (installed) return;
  installed = true;
  const verbose = Boolean(process.env.YARDMASTER_DEBUG);
  const saidAtMs = new Map<string, number>();
  const print = ({ level, message, meta = {} }: LogEntry): void => {
    const { error, workflowId, activityType }: Record<string, unknown> = meta;
    // A failed attempt and a refused task are the work's news, and the task reports them.
    // Whoever has started a lookup reports its failure.
    const expected =
      (error instanceof ApplicationFailure && EXPECTED.has(error.type)) || /^[^/]+\/lookup\//.test(String(workflowId));
    if (message.startsWith('No workflows registered')) return; // As is meant, on an agent's queue.
    const about = [workflowId, activityType].filter((part) => typeof part === 'string').join(' ');
    const task = /^[^/]+\/(?:task|change)\/(.+)/.exec(String(workflowId))?.[1];
    const line = oneLine(
      [level.toLowerCase(), about, message, error && rootMessageOf(error)].filter(Boolean).join(': '),
      600,
    );
    if (!verbose && (expected || Date.now() - (saidAtMs.get(line) ?? 0) < REPEAT_AFTER_MS)) return;
    if (saidAtMs.size > 1000) saidAtMs.clear();
    saidAtMs.set(line, Date.now());
    say(verbose && error instanceof Error ? `${line}\n${error.stack}` : line, { task });
  };
  const filter = makeTelemetryFilterString({ core: verbose ? 'WARN' : 'ERROR', other: 'ERROR' });
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger(verbose ? 'INFO' : 'WARN', print),
    telemetryOptions: { logging: { filter, forward: {} } },
  });
}
