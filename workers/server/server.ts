/** The embedded Temporal server: the real one, from the Temporal CLI, with a database file and for one account alone. */
import { mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { msToTs } from '@temporalio/common';
import { freePorts, isFree } from '../../activities/adapters/network/ports.js';
import { startReaper } from '../../activities/adapters/process/reaper.js';
import { hasEnded, readHolder } from '../../activities/adapters/process/table.js';
import { sandboxFault } from '../../activities/adapters/sandbox/probe.js';
import { embeddedEndpoint, type Endpoint } from '../../client/connection/endpoint.js';
import { Session } from '../../client/connection/session.js';
import { orchestratorId } from '../../core/protocol/names.js';
import type { Config, ServerSettings } from '../../core/schemas/config.js';
import { toMs } from '../../core/util/duration.js';
import { messageOf, YardError } from '../../core/util/errors.js';
import { grpcCodeOf } from '../../core/util/grpc.js';
import { registerSearchAttributes } from './namespace.js';
import { allowedAccounts, type Guard, guardPort, pageGuard } from './port-guard.js';
import { pinVersion } from './server-version.js';
import { ensureTemporalCli } from './temporal-cli.js';
import { type Launch, pidFile, START_TIMEOUT_MS, TemporalProcess } from './temporal-process.js';

export interface Service {
  stop(): Promise<void>;
}

type ServerConfig = Pick<Config, 'dataDir' | 'server' | 'file' | 'pool' | 'sandbox'>;
type Say = (message: string) => void;

const NOT_FOUND = 5;
export const UNGUARDED = 'The embedded server is unguarded: every account on this machine can submit and approve.';

/** Starts the server, and starts it again if it dies. It does not outlive this process. */
export async function startServer(config: ServerConfig, endpoint: Endpoint, say: Say): Promise<Service> {
  const fault = await sandboxFault(say);
  if (fault && config.sandbox !== false) throw fault;
  const accounts = await allowedAccounts(config);
  const cli = await ensureTemporalCli(say);
  mkdirSync(config.dataDir, { recursive: true, mode: 0o700 });
  await claimFolderAndPorts(config);
  if (fault) say(`warning: ${UNGUARDED} yardmaster doctor says why.`);
  const owner = `server-${process.pid}-${Date.now()}`;
  startReaper(owner);
  const launch = {
    cli,
    dir: config.dataDir,
    settings: config.server,
    namespace: endpoint.namespace,
    owner,
    guarded: !fault,
  };
  const serve = (dir: string, server: ServerSettings): Promise<Service> =>
    keepUp({ ...launch, dir, settings: server }, { ...config, server }, accounts, say);

  const tryOn = async (dir: string): Promise<void> => {
    // On other ports, so that no worker that is waiting for the server does its work on the copy.
    const [port = 0, uiPort = 0] = await freePorts(2);
    await (await serve(dir, { ...config.server, port, uiPort })).stop();
  };
  await pinVersion(cli, config.dataDir, tryOn, say);
  return serve(config.dataDir, config.server);
}

async function keepUp(launch: Launch, config: ServerConfig, accounts: readonly number[], say: Say): Promise<Service> {
  const { port, uiPort, uiUrl } = config.server;
  let stopping = false;
  let current = await TemporalProcess.start(launch);
  const guards: Guard[] = [];
  const stop = async (): Promise<void> => {
    stopping = true;
    for (const guard of guards) guard.close();
    await current.stop();
  };
  const restart = async (): Promise<void> => {
    current = await TemporalProcess.start(launch);
    await (stopping ? current.stop() : current.untilListening());
  };
  const watch = async (): Promise<void> => {
    for (await current.ended; !stopping; await current.ended) {
      say('The Temporal server has stopped. Starting it again.');
      await restart().catch((error: unknown) => (stopping ? undefined : sleep(5000, say(messageOf(error)))));
    }
  };

  try {
    await current.untilListening();
    if (launch.guarded) {
      guards.push(await guardPort(port, accounts, (client) => current.network?.admit(client, port), say));
      guards.push(
        await guardPort(
          uiPort,
          accounts,
          pageGuard(async () => current.network?.connect(uiPort), uiUrl),
          say,
        ),
      );
    }
    await prepare(config, embeddedEndpoint(config.server, launch.namespace));
  } catch (error) {
    await stop();
    throw error;
  }
  void watch();
  return { stop };
}

/** The pid of the server that has this data folder open, if one has. */
export function runningServer(config: ServerConfig): number | undefined {
  const holder = readHolder(pidFile(config.dataDir));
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

async function prepare({ pool, server }: ServerConfig, endpoint: Endpoint): Promise<void> {
  const session = await Session.open(endpoint, { pool }, { connectTimeout: START_TIMEOUT_MS });
  try {
    const config = { workflowExecutionRetentionTtl: msToTs(toMs(server.retention)) };
    await session.client.workflowService.updateNamespace({ namespace: endpoint.namespace, config });
    await registerSearchAttributes(session);
    // A database of another version shows itself when workflows are read.
    await session.client.workflowService.listWorkflowExecutions({ namespace: endpoint.namespace, pageSize: 1 });
    const execution = { workflowId: orchestratorId(pool) };
    await session.client.workflowService
      .getWorkflowExecutionHistory({ namespace: endpoint.namespace, execution, maximumPageSize: 1 })
      .catch((error: unknown) => (grpcCodeOf(error) === NOT_FOUND ? undefined : Promise.reject(error)));
  } finally {
    await session.close();
  }
}
