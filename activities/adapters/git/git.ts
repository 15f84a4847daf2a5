import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MINUTE } from '../../../core/util/duration.js';
import { messageOf, YardError } from '../../../core/util/errors.js';
import { tail } from '../../../core/util/text.js';

/** `merge-tree --write-tree` came with this version. */
export const MIN_GIT_VERSION = '2.38';

export const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
/** The mode of a submodule's entry, which names a commit of another repository. */
export const GITLINK = '160000';

export type Settings = Record<string, string>;

export interface GitOptions {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  /** They go by the environment, where other accounts cannot read them. */
  config?: Settings;
  /** Leaves out the settings that Yardmaster's own commands have. */
  asUser?: boolean;
  timeoutMs?: number;
  stdin?: string;
  /** Of `stdin` and `stdout`. */
  encoding?: BufferEncoding;
  /** Exit codes other than 0 that are answers, not failures. */
  allow?: readonly number[];
  /** Output past this is dropped, and `truncated` is set. */
  maxBytes?: number;
  /** For a command that talks to a remote: it is ended after this long without a word. */
  stallMs?: number;
}

/** One character for each byte, so that a file or a name in any encoding comes back as it went. */
export const BYTES = { encoding: 'latin1' } as const;

/** For commands that read or write files which an agent can edit. They get only the settings that are chosen for them. */
export const WITHOUT_USER_SETTINGS = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' } as const;

export interface GitResult {
  code: number;
  stdout: string;
  stderr: string;
  truncated: boolean;
}

/** A clone, or a worktree with its own index and objects. */
export interface Repository {
  run(args: readonly string[], options?: Partial<GitOptions>): Promise<GitResult>;
}

/** Set when Yardmaster is started from a git hook, where they would point every command at the wrong repository. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX)$/;
/** Progress, and the lines that name Yardmaster's wrapper around a filter. */
const NOISE = /^.*(\r|, done\.\s*\n)|^error: external filter .*\n/gm;
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.packedRefsTimeout=10000',
  'submodule.recurse=false',
  'gc.auto=0',
  'maintenance.auto=false',
];

/**
 * Runs git with the worker's own credentials. It is detached, and left to finish: git that is killed halfway leaves
 * lock files behind, perhaps in the user's repository.
 */
export async function git(args: readonly string[], options: GitOptions): Promise<GitResult> {
  const { cwd, stdin, stallMs, encoding = 'utf8', allow = [], maxBytes = 256 * 2 ** 20 } = options;
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !LOCATING.test(name)));
  const env = { ...inherited, GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C', ...variablesFor(options.config), ...options.env };
  const settings = options.asUser ? [] : SETTINGS.flatMap((setting) => ['-c', setting]);
  const child = spawn('git', [...settings, ...args], { cwd, env, detached: true });

  const chunks: Buffer[] = [];
  let [bytes, stderr] = [0, ''];
  child.stdout.on('data', (chunk: Buffer) => {
    if (bytes < maxBytes) chunks.push(chunk);
    bytes += chunk.length;
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = tail(stderr + text, 4000)));
  let stopped: string | undefined;
  const giveUp = (why: string): void => {
    stopped = why;
    // The whole group, with ssh, the HTTP helper or a filter. On SIGTERM git removes its lock files.
    if (child.pid !== undefined && child.exitCode === null) process.kill(-child.pid, 'SIGTERM');
  };
  const watchdog = stallMs === undefined ? undefined : setTimeout(giveUp, stallMs, 'the remote stopped answering');
  const limit = setTimeout(giveUp, options.timeoutMs ?? 30 * MINUTE, 'it did not end in time');
  for (const stream of [child.stdout, child.stderr]) stream.on('data', () => watchdog?.refresh());
  const disarm = (): void => [watchdog, limit].forEach((timer) => clearTimeout(timer));
  child.once('exit', disarm).once('error', disarm);
  child.stdin.on('error', () => undefined).end(stdin ?? '', encoding);
  const [code]: (number | null)[] = await once(child, 'close').catch((error: unknown) => {
    throw new YardError('git_failed', `Cannot run git in ${cwd}: ${messageOf(error)}`);
  });

  stderr = stopped ?? withoutCredentials(stderr.replace(NOISE, '')).trim();
  if (typeof code !== 'number' || (code !== 0 && !allow.includes(code))) {
    const kind = stallMs === undefined ? 'git_failed' : 'remote_failed';
    throw new YardError(kind, `git ${args.find((arg) => /^[a-z][a-z-]*$/.test(arg))} failed: ${stderr}`);
  }
  return { code, stdout: Buffer.concat(chunks).toString(encoding), stderr, truncated: bytes > maxBytes };
}

/** They come after any that the worker was started with. */
function variablesFor(config: Settings = {}): Settings {
  let count = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const variables: Settings = {};
  for (const [key, value] of Object.entries(config)) {
    Object.assign(variables, { [`GIT_CONFIG_KEY_${count}`]: key, [`GIT_CONFIG_VALUE_${count}`]: value });
    count += 1;
  }
  return { ...variables, GIT_CONFIG_COUNT: String(count) };
}

export const FETCH = ['fetch', '--no-tags', '--update-shallow', '--no-write-fetch-head', '--no-recurse-submodules'];

/** Made aside and moved into place, as another worker may be doing the same. */
export async function createBare(dir: string): Promise<void> {
  if (existsSync(dir)) return;
  await mkdir(dirname(dir), { recursive: true });
  const draft = await mkdtemp(`${dir}.new-`);
  await git(['init', '--quiet', '--bare', '--template='], { cwd: draft });
  await rename(draft, dir).catch(() => rm(draft, { recursive: true }));
}

export function localPathOf(url: string): string | undefined {
  if (url.startsWith('file://')) return fileURLToPath(url);
  return isAbsolute(url) ? url : undefined;
}

export function withoutCredentials(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/@]+@/g, '$1');
}

/** Splits the output of a command that was given `-z`. */
export function fieldsOf(output: string): string[] {
  return output.split('\0').slice(0, -1);
}

export const nulTerminated = (fields: readonly string[]): string => fields.map((field) => `${field}\0`).join('');

/** For people, a path that was read as `BYTES`. */
export const readable = (path: string): string => Buffer.from(path, 'latin1').toString();

/** For the file system, a path that was read as `BYTES`. */
export const fileAt = (top: string, path: string): Buffer =>
  Buffer.concat([Buffer.from(`${top}/`), Buffer.from(path, 'latin1')]);

export interface Change {
  path: string;
  /** `A`, `D`, `M`, or `T` for a change of type. */
  status: string;
  from: { mode: string; id: string };
  to: { mode: string; id: string };
}

/** Reads a raw diff that was made with `-z` and without renames. */
export function changesIn(output: string): Change[] {
  const fields = fieldsOf(output);
  return fields.flatMap((field, index) => {
    if (index % 2 === 1) return [];
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = field.slice(1).split(' ');
    return [{ path: fields[index + 1] ?? '', status, from: { mode: oldMode, id: oldId }, to: { mode, id } }];
  });
}

/** Changes nothing, and fails unless the remote lets this account push. */
export const emptyPush = (url: string): string[] => ['push', '--dry-run', '--', url, ':refs/yardmaster/none'];
