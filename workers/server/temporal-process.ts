/** One run of the Temporal CLI's server, on a database file, and in a network of its own unless it is unguarded. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isListening } from '../../activities/adapters/network/ports.js';
import { PrivateNetwork } from '../../activities/adapters/network/private-network.js';
import { baseEnvironment } from '../../activities/adapters/process/environment.js';
import { holderOf, TAG_VARIABLE } from '../../activities/adapters/process/table.js';
import { SEARCH_ATTRIBUTES } from '../../core/protocol/names.js';
import type { ServerSettings } from '../../core/schemas/config.js';
import { YardError } from '../../core/util/errors.js';
import { tail } from '../../core/util/text.js';
import { TYPE_NAMES } from './namespace.js';

/** The stock settings suit a first try of Temporal. */
const DYNAMIC_CONFIG = {
  // With these three, a slot changes hands sooner.
  'history.transferProcessorMaxPollRPS': 500,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // Hundreds would only queue for SQLite's one connection, ahead of the workflows' own requests.
  'history.transferProcessorSchedulerWorkerCount': 16,
  'history.timerProcessorSchedulerWorkerCount': 4,
  'history.visibilityProcessorSchedulerWorkerCount': 4,
  // Timers and retries can then be shorter than a second.
  'history.timerProcessorMaxTimeShift': '10ms',
  // SQLite scans all untrimmed timers for each read, which would take a third of the server's time in a burst. The price
  // is that a timer can be 0.2 s late on a busy server.
  'history.timerProcessorMaxPollRPS': 5,
  'history.timerTaskBatchSize': 500,
  'history.visibilityProcessorMaxPollRPS': 10,
  'history.timerProcessorUpdateAckInterval': '5s',
  'history.transferProcessorUpdateAckInterval': '5s',
  'history.visibilityProcessorUpdateAckInterval': '5s',
  // Otherwise each use of a search attribute reads the database.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
};
/** These and `GOGC` cut the time in the database and in the garbage collector. */
const PRAGMAS = ['journal_mode=WAL', 'wal_autocheckpoint=10000', 'cache_size=-16384', 'temp_store=MEMORY'];
export const START_TIMEOUT_MS = 60_000;
const MAX_LOG_BYTES = 20 * 2 ** 20;

export interface Launch {
  cli: string;
  /** Has its database, its log and its pid. */
  dir: string;
  settings: Pick<ServerSettings, 'port' | 'uiPort' | 'sync'>;
  namespace: string;
  /** The tag by which it is ended when this process is. */
  owner: string;
  guarded: boolean;
}

export const pidFile = (dir: string): string => join(dir, 'temporal.pid');
const logFile = (dir: string): string => join(dir, 'temporal.log');

export class TemporalProcess {
  readonly ended: Promise<unknown>;

  private constructor(
    private readonly launch: Launch,
    private readonly child: ChildProcess,
    readonly network: PrivateNetwork | undefined,
  ) {
    this.ended = once(child, 'exit')
      .catch(() => undefined)
      .finally(() => network?.close());
    // Nothing can reach it without the helper.
    network?.onHelperExit(() => void this.stop());
  }

  static async start(launch: Launch): Promise<TemporalProcess> {
    const network = launch.guarded ? await PrivateNetwork.open() : undefined;
    return new TemporalProcess(launch, spawnServer(launch, network), network);
  }

  async untilListening(): Promise<void> {
    const { settings, dir } = this.launch;
    const answers = async (port: number): Promise<boolean> =>
      this.network ? (await this.network.connect(port))?.destroy() !== undefined : isListening(port);
    for (const deadlineMs = Date.now() + START_TIMEOUT_MS; this.isAlive && Date.now() < deadlineMs; await sleep(50)) {
      if ((await answers(settings.port)) && (await answers(settings.uiPort))) return;
    }
    this.child.kill('SIGKILL');
    const said = tail(readFileSync(logFile(dir), 'utf8').trim(), 600);
    throw new YardError('server_failed', `The Temporal server did not start. The end of ${logFile(dir)}:\n${said}`);
  }

  async stop(): Promise<void> {
    const force = setTimeout(() => this.child.kill('SIGKILL'), 5000);
    this.child.kill('SIGTERM');
    await this.ended;
    clearTimeout(force);
  }

  private get isAlive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }
}

function spawnServer(
  { cli, dir, settings, namespace, owner }: Launch,
  network: PrivateNetwork | undefined,
): ChildProcess {
  const { port, uiPort, sync } = settings;
  const args = [
    ['server', 'start-dev', '--ip', '127.0.0.1', '--port', String(port), '--ui-port', String(uiPort)],
    ['--db-filename', join(dir, 'temporal.db'), '--namespace', namespace, '--log-level', 'error'],
    ...[...PRAGMAS, `synchronous=${sync.toUpperCase()}`].map((pragma) => ['--sqlite-pragma', pragma]),
    // From the start, since the server's cache would not show one that is added later at once.
    ...Object.values(SEARCH_ATTRIBUTES).map(({ name, type }) => ['--search-attribute', `${name}=${TYPE_NAMES[type]}`]),
    ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ].flat();
  if ((statSync(logFile(dir), { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES)
    renameSync(logFile(dir), `${logFile(dir)}.1`);
  const log = openSync(logFile(dir), 'a');
  const env = { ...baseEnvironment(), GOGC: '400', [TAG_VARIABLE]: `${owner}/temporal` };
  const [program = '', ...rest] = network?.command([cli, ...args]) ?? [cli, ...args];
  // Detached, so that Ctrl-C does not stop it before the workers have said their last to it.
  const child = spawn(program, rest, { env, detached: true, stdio: ['ignore', log, log] });
  closeSync(log);
  child.on('error', (error) => writeFileSync(logFile(dir), `${error.message}\n`, { flag: 'a' }));
  const { pid } = child;
  if (pid !== undefined) writeFileSync(pidFile(dir), JSON.stringify(holderOf(pid)));
  return child;
}
