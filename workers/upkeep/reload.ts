/** Takes up edits of the configuration while the worker runs. Attempts that are under way keep the settings they began with. */
import { unwatchFile, watchFile } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { loadConfig } from '../../client/config/config.js';
import { policyWithRemotes } from '../../client/config/remotes.js';
import { diffPolicies } from '../../core/change/policy-diff.js';
import type { Config } from '../../core/schemas/config.js';
import { inBatches } from '../../core/util/batches.js';
import { messageOf } from '../../core/util/errors.js';
import { listSome } from '../../core/util/text.js';
import type { Log } from '../telemetry/telemetry.js';

/** What they set up is made once, when the process starts. */
const NEED_RESTART = [
  'pool',
  'dataDir',
  'server',
  'console',
  'telemetry',
  'trackers',
  'traffic',
  'encryption',
  'ledger',
] as const;
const RELOADED = ['agents', 'repos', 'worker', 'storage', 'notify', 'secrets'] as const;
const LOOK_INTERVAL_MS = 250;

/** Replaces the keys of `config`, and then calls `onReload`. A file with a mistake changes nothing. */
export function keepReloading(config: Config, onReload: () => Promise<void>, stopped: AbortSignal, say: Log): void {
  const { file } = config;
  let last = structuredClone(config);
  const reload = async (): Promise<void> => {
    // An editor may still be writing.
    await sleep(LOOK_INTERVAL_MS);
    const read = loadConfig(file, say);
    const changed = (keys: readonly (keyof Config)[]): string[] =>
      keys.filter((key) => !isDeepStrictEqual(read[key], last[key]));
    const [reloaded, waiting] = [changed(RELOADED), changed(NEED_RESTART)];
    const policy = await policyWithRemotes({ ...read, pool: config.pool, dataDir: config.dataDir });
    const drift = diffPolicies(last.policy, policy).map(({ path }) => path);
    const isPulled = read.policyAsOf !== last.policyAsOf;
    last = { ...read, policy };
    // The policy may still send work to an agent or a repository that has left the file.
    const [agents, repos] = [
      { ...config.agents, ...read.agents },
      { ...config.repos, ...read.repos },
    ];
    const { worker, storage, notify, secrets } = read;
    const own = { ...policy, repos: { ...config.policy.repos, ...policy.repos } };
    Object.assign(config, { agents, repos, worker, storage, notify, secrets, policy: own });
    if (reloaded.length > 0) {
      await onReload();
      say(`Read ${file} again. New work has its settings under ${reloaded.join(', ')}.`);
    }
    const pull = read.holdsPolicy ? '' : 'yardmaster policy pull && ';
    if (drift.length > 0 && !isPulled)
      say(`Not in force yet, as part of the policy: ${listSome(drift)}. To apply it: ${pull}yardmaster policy apply`);
    if (waiting.length > 0) say(`warning: Not in force until this process is restarted: ${waiting.join(', ')}.`);
  };
  const inTurn = inBatches<void>(reload);
  const onEdit = (): void =>
    void inTurn().catch((error: unknown) => say(`warning: The settings stay as they were. ${messageOf(error)}`));
  watchFile(file, { interval: LOOK_INTERVAL_MS, persistent: false }, onEdit);
  stopped.addEventListener('abort', () => unwatchFile(file, onEdit));
  // For an edit that came while the worker was starting.
  onEdit();
}
