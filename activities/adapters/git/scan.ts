/** Finds the secrets that a change adds. It reads each changed file whole, as bytes, whatever git would show of it. */
import { readFile, stat } from 'node:fs/promises';
import { setImmediate as letOthersRun } from 'node:timers/promises';
import { findMarks, findSecrets, MIN_KNOWN_LENGTH, type SecretHit } from '../secrets/secret-scan.js';
import type { Secrets } from '../secrets/secrets.js';
import { type Blob, changedBlobs, contentsOf } from './blobs.js';
import { BYTES, type Repository } from './git.js';
import { BRANCHES } from './history.js';
import type { Lfs } from './lfs.js';

export interface SecretFile {
  /** As bytes, like `content` and each hit's value. */
  path: string;
  mode: string;
  content: string;
  secrets: SecretHit[];
  /** Where a secret was taken out when the work was saved. */
  marks: SecretHit[];
  /** Where the clone has its content, if it is in LFS. */
  object?: string;
}

export interface ScannedRepository extends Repository {
  readonly lfs: Lfs;
}

const MAX_FILE_BYTES = 200 * 2 ** 20;
/** The pieces overlap by more than any key is long. */
const [PIECE, OVERLAP] = [2 ** 19, 2 ** 14];

/**
 * `complete` is false if a file is too large to be read. `doubtful` are the files with a secret so short that it may be an
 * ordinary word. What `base` has anywhere is not this change's doing.
 */
export async function scanChange(
  repository: ScannedRepository,
  { base, commit }: { base: string; commit: string },
  known: Secrets,
): Promise<{ files: SecretFile[]; doubtful: string[]; complete: boolean }> {
  const own = known.values.map((value) => Buffer.from(value).toString('latin1'));
  const inBase = new Map<string, boolean>();
  const fresh = async (hits: SecretHit[]): Promise<SecretHit[]> => {
    for (const { value } of hits) if (!inBase.has(value)) inBase.set(value, await has(repository, base, value));
    return hits.filter(({ value }) => !inBase.get(value));
  };

  const files: SecretFile[] = [];
  const doubtful: string[] = [];
  let complete = true;
  for await (const { path, mode, content, object, earlier } of filesOf(repository, base, commit)) {
    complete &&= content !== null;
    if (content === null) continue;
    const text = isWide(content) ? content.replaceAll('\0', '') : content;
    const hits: SecretHit[] = [];
    for (let start = 0; start < text.length; start += PIECE) {
      hits.push(...(await findSecrets(text.slice(start, start + PIECE + OVERLAP), own)));
      await letOthersRun();
    }
    const secrets = await fresh(hits.filter(({ value }) => !earlier?.includes(value)));
    const marks = await fresh(findMarks(text));
    const short = own.filter((value) => value.length < MIN_KNOWN_LENGTH && text.includes(value));
    if ((await fresh(short.map((value) => ({ kind: '', value })))).length > 0) doubtful.push(path);
    if (secrets.length + marks.length > 0) files.push({ path, mode, content, secrets, marks, object });
  }
  return { files, doubtful, complete };
}

const MAX_OWN_COMMITS = 200;

/**
 * Whether the commits that a push of this one would bring to the remote are free of secrets. Those of other tasks may lie
 * beneath it. A merge among them adds nothing. `passed` has the commits that need no second look.
 */
export async function isShareable(
  repository: ScannedRepository,
  tip: string,
  known: Secrets,
  passed: { has(commit: string): boolean; set(commit: string, value: true): unknown },
): Promise<boolean> {
  const list = ['rev-list', '--parents', '--no-merges', `--max-count=${MAX_OWN_COMMITS + 1}`, tip];
  const { stdout } = await repository.run([...list, '--not', `--glob=${BRANCHES}`]);
  const lines = stdout.split('\n').filter(Boolean);
  if (lines.length > MAX_OWN_COMMITS) return false;
  for (const [commit = '', base] of lines.map((line) => line.split(' '))) {
    if (passed.has(commit)) continue;
    if (base === undefined) return false;
    const { files, doubtful, complete } = await scanChange(repository, { base, commit }, known);
    if (!complete || doubtful.length > 0 || files.some(({ secrets }) => secrets.length > 0)) return false;
    passed.set(commit, true);
  }
  return true;
}

/** UTF-16, in which a credential has a zero byte between its characters. */
export const isWide = (content: string): boolean => /^(\xff\xfe|\xfe\xff)/.test(content);

interface AddedFile extends Blob {
  /** Null if it is too large. Of a file in LFS, it is that of the object. */
  content: string | null;
  object?: string;
  /** What an LFS file held before, where `has` cannot look. */
  earlier?: string | null;
}

async function* filesOf(repository: ScannedRepository, base: string, commit: string): AsyncGenerator<AddedFile> {
  const { lfs } = repository;
  const blobs = await changedBlobs(repository, base, commit);
  const objects = await lfs.objectsOf(repository, blobs);
  const replaced = await lfs.objectsOf(
    repository,
    objects.size > 0 ? await changedBlobs(repository, commit, base) : [],
  );
  const read = async (file: string | undefined): Promise<string | null> =>
    file !== undefined && (await stat(file)).size <= MAX_FILE_BYTES ? readFile(file, 'latin1') : null;
  const isPlain = ({ path, size }: Blob): boolean => !objects.has(path) && size <= MAX_FILE_BYTES;
  for (const blob of blobs.filter((one) => !isPlain(one))) {
    const object = objects.get(blob.path);
    yield { ...blob, object, content: await read(object), earlier: await read(replaced.get(blob.path)) };
  }
  for await (const [blob, content] of contentsOf(repository, blobs.filter(isPlain))) yield { ...blob, content };
}

/** Whether one file of the commit has every line of the value. */
async function has(repository: Repository, commit: string, value: string): Promise<boolean> {
  const lines = value.split(/[\r\n\0]+/).filter((line) => line.trim() !== '');
  const args = ['grep', '--quiet', '--fixed-strings', '--all-match', '-f', '-', commit];
  return lines.length > 0 && (await repository.run(args, { ...BYTES, stdin: lines.join('\n'), allow: [1] })).code === 0;
}
