/** The embedded Temporal server: the real one, from the Temporal CLI, on loopback and with a database file. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { msToTs } from '@temporalio/common';
import { baseEnvironment } from '../activities/adapters/process/environment.js';
import { startReaper } from '../activities/adapters/process/reaper.js';
import { hasEnded, holderOf, readHolder, TAG_VARIABLE } from '../activities/adapters/process/table.js';
import type { Endpoint } from '../client/endpoint.js';
import { Session } from '../client/session.js';
import { toMs } from '../core/duration.js';
import { messageOf, YardError } from '../core/errors.js';
import { SEARCH_ATTRIBUTES } from '../core/names.js';
import type { Config } from '../core/schemas/config.js';
import { tail } from '../core/text.js';
import { registerSearchAttributes, TYPE_NAMES } from './namespace.js';
import { isFree, isListening } from '../activities/adapters/ports.js';
import { ensureTemporalCli } from './temporal-cli.js';

export interface Service {
  stop(): Promise<void>;
}

/** The stock settings suit a first try of Temporal. `docs/architecture.md` says what each of these is for. */
const DYNAMIC_CONFIG = {
  'history.transferProcessorMaxPollRPS': 500,
  'history.transferProcessorSchedulerWorkerCount': 16,
  'history.timerProcessorSchedulerWorkerCount': 4,
  'history.visibilityProcessorSchedulerWorkerCount': 4,
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.timerProcessorMaxPollRPS': 5,
  'history.timerTaskBatchSize': 500,
  'history.visibilityProcessorMaxPollRPS': 10,
  'history.timerProcessorUpdateAckInterval': '5s',
  'history.transferProcessorUpdateAckInterval': '5s',
  'history.visibilityProcessorUpdateAckInterval': '5s',
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};
const PRAGMAS = ['journal_mode=WAL', 'wal_autocheckpoint=10000', 'cache_size=-16384', 'temp_store=MEMORY'];
const START_PATIENCE_MS = 60_000;
const MAX_LOG_BYTES = 20 * 2 ** 20;

type ServerConfig = Pick<Config, 'dataDir' | 'server' | 'file' | 'pool'>;

/** Starts the server, and starts it again if it dies. It does not outlive this process. */
export async function startServer(
  config: ServerConfig,
  endpoint: Endpoint,
  say: (message: string) => void,
): Promise<Service> {
  const cli = await ensureTemporalCli(say);
  mkdirSync(config.dataDir, { recursive: true, mode: 0o700 });
  await claimFolderAndPorts(config);
  const owner = `server-${process.pid}-${Date.now()}`;
  startReaper(owner);

  let stopping = false;
  let child: ChildProcess | undefined;
  const launch = async (): Promise<void> => {
    child = spawnServer(cli, config, endpoint.namespace, owner);
    await untilListening(child, config);
  };
  const stop = async (): Promise<void> => {
    stopping = true;
    if (!child || !isAlive(child)) return;
    const force = setTimeout(() => child?.kill('SIGKILL'), 5000);
    child.kill('SIGTERM');
    await once(child, 'exit');
    clearTimeout(force);
  };
  const keepUp = async (): Promise<void> => {
    for (;;) {
      if (child && isAlive(child)) await once(child, 'exit');
      if (stopping) return;
      say('The Temporal server has stopped. Starting it again.');
      await launch().catch((error: unknown) => (stopping ? undefined : sleep(5000, say(messageOf(error)))));
    }
  };

  try {
    await launch();
    await prepare(config, endpoint);
  } catch (error) {
    await stop();
    throw error;
  }
  void keepUp();
  return { stop };
}

const isAlive = (child: ChildProcess): boolean => child.exitCode === null && child.signalCode === null;
const pidFile = ({ dataDir }: ServerConfig): string => join(dataDir, 'temporal.pid');
const logFile = ({ dataDir }: ServerConfig): string => join(dataDir, 'temporal.log');

/** The pid of the server that has this data folder open, if one has. */
export function runningServer(config: ServerConfig): number | undefined {
  const holder = readHolder(pidFile(config));
  return holder?.host === hostname() && !hasEnded(holder) ? holder.pid : undefined;
}

async function claimFolderAndPorts(config: ServerConfig): Promise<void> {
  // After a kill, the last run's server takes a moment to be reaped.
  for (let tries = 0; tries < 20 && runningServer(config) !== undefined; tries++) await sleep(100);
  const pid = runningServer(config);
  if (pid !== undefined) {
    const fix = 'Stop it first, or add workers to it with: yardmaster worker';
    throw new YardError(
      'server_running',
      `A Temporal server (pid ${pid}) already runs on ${config.dataDir}, and holds its port. ${fix}`,
    );
  }
  const fault = await portFault(config);
  if (fault) throw new YardError('port_taken', fault);
}

export async function portFault({ server, file }: ServerConfig): Promise<string | undefined> {
  for (const key of ['port', 'uiPort'] as const) {
    if (await isFree(server[key])) continue;
    const orJoin =
      key === 'port' ? `, or, if it is a Temporal server to use, set TEMPORAL_ADDRESS=127.0.0.1:${server.port}` : '';
    return `Port ${server[key]} is already in use, or not yours to use. Stop what holds it, set server.${key} in ${file}${orJoin}.`;
  }
  return undefined;
}

function spawnServer(cli: string, config: ServerConfig, namespace: string, owner: string): ChildProcess {
  const { port, uiPort, sync } = config.server;
  const args = [
    ['server', 'start-dev', '--ip', '127.0.0.1', '--port', String(port), '--ui-port', String(uiPort)],
    ['--db-filename', join(config.dataDir, 'temporal.db'), '--namespace', namespace, '--log-level', 'error'],
    ...[...PRAGMAS, `synchronous=${sync.toUpperCase()}`].map((pragma) => ['--sqlite-pragma', pragma]),
    // From the start, since the server's cache would not show one that is added later at once.
    ...Object.values(SEARCH_ATTRIBUTES).map(({ name, type }) => ['--search-attribute', `${name}=${TYPE_NAMES[type]}`]),
    ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ].flat();
  if ((statSync(logFile(config), { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES)
    renameSync(logFile(config), `${logFile(config)}.1`);
  const log = openSync(logFile(config), 'a');
  const env = { ...baseEnvironment(), GOGC: '400', [TAG_VARIABLE]: `${owner}/temporal` };
  // Detached, so that Ctrl-C does not stop it before the workers have said their last to it.
  const child = spawn(cli, args, { env, detached: true, stdio: ['ignore', log, log] });
  closeSync(log);
  child.on('error', (error) => writeFileSync(logFile(config), `${error.message}\n`, { flag: 'a' }));
  const { pid } = child;
  if (pid !== undefined) writeFileSync(pidFile(config), JSON.stringify(holderOf(pid)));
  return child;
}

async function untilListening(child: ChildProcess, config: ServerConfig): Promise<void> {
  const { port, uiPort } = config.server;
  for (const deadlineMs = Date.now() + START_PATIENCE_MS; isAlive(child) && Date.now() < deadlineMs; await sleep(50)) {
    if ((await isListening(port)) && (await isListening(uiPort))) return;
  }
  child.kill('SIGKILL');
  const said = tail(readFileSync(logFile(config), 'utf8').trim(), 600);
  throw new YardError('server_failed', `The Temporal server did not start. The end of ${logFile(config)}:\n${said}`);
}

async function prepare({ pool, server }: ServerConfig, endpoint: Endpoint): Promise<void> {
  const session = await Session.open(endpoint, { pool }, { connectTimeout: START_PATIENCE_MS });
  try {
    const config = { workflowExecutionRetentionTtl: msToTs(toMs(server.retention)) };
    await session.client.workflowService.updateNamespace({ namespace: endpoint.namespace, config });
    await registerSearchAttributes(session);
  } finally {
    await session.close();
  }
}
