import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { DataConverter } from '@temporalio/common';
import { NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import { createBare } from '../activities/adapters/git/git.js';
import { startReaper } from '../activities/adapters/process/reaper.js';
import { sandboxFault } from '../activities/adapters/sandbox/probe.js';
import { needsSandbox } from '../activities/host/confinement.js';
import { reportDeadWorkers } from '../activities/host/journal.js';
import { Machine } from '../activities/host/machine.js';
import { createSignalBatcher } from '../activities/support/signal-batcher.js';
import { policyWithRemotes } from '../client/config/remotes.js';
import type { Cipher } from '../client/connection/cipher.js';
import { type Endpoint, unreachable } from '../client/connection/endpoint.js';
import { Session } from '../client/connection/session.js';
import { SIGNAL } from '../core/protocol/messages.js';
import { cloneFolder, controlQueue, orchestratorId } from '../core/protocol/names.js';
import type { Config } from '../core/schemas/config.js';
import { InputError } from '../core/util/errors.js';
import { entryOf } from '../core/util/json.js';
import { currentPolicy } from '../ledger/tables/policies.js';
import { AgentQueues, reposServed } from './agents.js';
import { controlWorkers } from './control.js';
import { prepareLedger } from './ledger.js';
import { refuseToClash } from './neighbours.js';
import { ensureOrchestrator, keepOrchestrator, untilAnswering } from './orchestrator.js';
import { proxyWorkers } from './proxies.js';
import { keepClaiming } from './remotes.js';
import { installRuntime } from './runtime.js';
import { registerSearchAttributes } from './server/namespace.js';
import type { Service } from './server/server.js';
import { type Log, startTelemetry } from './telemetry/telemetry.js';
import { Trackers } from './trackers.js';
import { UnwatchedWorker } from './unwatched-worker.js';
import { keepHealthy } from './upkeep/health.js';
import { keepPresent, type Served } from './upkeep/presence.js';
import { keepReloading } from './upkeep/reload.js';
import { keepTidy, keepWatch } from './upkeep/rounds.js';
import { keepVaultToken } from './upkeep/vault.js';
import { watchWorkflowTask } from './upkeep/workflow-task.js';

export interface Roles {
  control: boolean;
  agents: string[];
  /** It checks and delivers the file's repositories, even if it has no agent that edits them. */
  checks?: boolean;
  /** It also serves the agents that are added to the file later. */
  everyAgent?: boolean;
  /** It takes up edits of the configuration's file. */
  reloads?: boolean;
  /** Each is `NAME` or `NAME/HOST`. */
  proxies: string[];
}

export interface Workers extends Service {
  /** Rejects if a worker fails by itself. */
  failure: Promise<unknown>;
}

/** A cancel reaches an agent with the answer to a heartbeat, so this is how long it can take. A cluster may bill each. */
const HEARTBEAT_INTERVAL = { embedded: '1s', cluster: '10s' } as const;
const STOP_TIMEOUT_MS = 20_000;

/** Returns once the workers are polling and, for a control worker, the orchestrator answers. */
export async function startWorkers(given: Config, endpoint: Endpoint, roles: Roles, say: Log): Promise<Workers> {
  const repos = reposServed(given, roles.agents, roles.checks);
  // Before anything is made in it, or the folder would be open to every account.
  mkdirSync(given.dataDir, { recursive: true, mode: 0o700 });
  // git is asked for each remote as the repository's clone, which has to be there for that.
  for (const repo of repos) await createBare(cloneFolder(given, repo));
  const config = { ...given, policy: await policyWithRemotes(given) };
  const unknown = roles.agents.find((name) => !entryOf(config.agents, name));
  if (unknown !== undefined) {
    throw new InputError(
      'unknown_agent',
      `${config.file} has no agent "${unknown}". It has: ${Object.keys(config.agents).join(', ')}.`,
    );
  }
  const fault = needsSandbox(config, roles.agents, repos) && (await sandboxFault(say));
  if (fault) throw fault;
  installRuntime(say);
  const session = await Session.open(endpoint, config, { connectTimeout: 10_000 });
  const machine = new Machine(config, { temporal: endpoint, client: session.client });
  const forProxies = proxyWorkers(config, roles.proxies, machine.tagFor('staging'));
  // It fails if the pool is encrypted with a key that this worker lacks.
  await session.policy();
  await refuseToClash(machine, session, { ...roles, repos }, say);
  const { address, namespace, security } = endpoint;
  const connection = await NativeConnection.connect({ address, ...security }).catch((error: unknown) =>
    Promise.reject(unreachable(endpoint, error)),
  );
  startReaper(machine.id);

  if (roles.control) await registerSearchAttributes(session);
  const ledger = roles.control ? await prepareLedger(config, say) : undefined;
  const telemetry = await startTelemetry(config, say);
  const signals = createSignalBatcher(session.client, config.pool);
  const common = {
    connection,
    namespace,
    identity: machine.id,
    dataConverter: converterFor(session.cipher),
    maxHeartbeatThrottleInterval: HEARTBEAT_INTERVAL[endpoint.embedded ? 'embedded' : 'cluster'],
  } as const;
  const queues = new AgentQueues(machine, signals);
  const create = (all: WorkerOptions[]): Promise<Worker[]> =>
    Promise.all(all.map((options) => Worker.create({ ...common, ...options })));
  const trackers = ledger && new Trackers(config, session, ledger);
  // Before it polls, so that a drained machine takes nothing.
  await machine.membership.refresh().catch(() => undefined);
  const serving = [...queues.newFor(roles.agents, repos), ...forProxies];
  const queue = roles.control ? controlQueue(config.pool) : (serving[0]?.taskQueue ?? '');
  const served: Served = { queue, control: roles.control, agents: roles.agents, repos };
  const [agents, control] = await Promise.all([
    create([...serving, ...(trackers?.workers ?? [])]),
    Promise.all(
      (ledger
        ? controlWorkers(config, machine.tagFor('notify'), ledger, session, signals, telemetry.onEntries)
        : []
      ).map((options) => UnwatchedWorker.create({ ...common, ...options })),
    ),
  ]);
  const runs = new Map<Worker, Promise<void>>();
  let fail: (error: unknown) => void;
  const failure = new Promise((_, reject) => (fail = reject));
  failure.catch(() => undefined);
  const run = (worker: Worker): void => void runs.set(worker, worker.run().catch(fail));
  [...agents, ...control].forEach(run);

  const stopped = new AbortController();
  void keepHealthy(machine, { ledger, signals, trackers }, stopped.signal, say);
  await reportDeadWorkers(machine, session.client);
  if (roles.agents.length + repos.length > 0) void keepTidy(machine, session, stopped.signal, say);
  if (roles.control) {
    await ensureOrchestrator(session);
    void keepOrchestrator(session, stopped.signal);
    void watchWorkflowTask(session, control, stopped.signal);
    await untilAnswering(session, ledger && (await currentPolicy(ledger)).version);
    await trackers?.start();
    void keepWatch(session, stopped.signal, say);
  }

  await keepPresent(machine, { served, signals }, stopped.signal, say);
  void keepClaiming(session, config, repos, stopped.signal);
  void keepVaultToken(config, stopped.signal, say);
  const serveAdditions = async (): Promise<void> => {
    const names = roles.everyAgent ? Object.keys(config.agents) : roles.agents;
    const present = reposServed(config, names, roles.checks);
    const unconfined = needsSandbox(config, names, present) && (await sandboxFault(say));
    if (unconfined) say(`warning: ${unconfined.message}`);
    const added = await create(stopped.signal.aborted ? [] : queues.newFor(names, present));
    agents.push(...added);
    added.forEach(run);
    Object.assign(served, { agents: names, repos: present });
    await machine.membership.onChange();
  };
  if (roles.reloads) keepReloading(config, serveAdditions, stopped.signal, say);

  const shutDown = async (workers: Worker[]): Promise<void> => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    await Promise.allSettled(workers.flatMap((worker) => runs.get(worker) ?? []));
  };
  const stop = async (): Promise<void> => {
    stopped.abort();
    // Agents first, so that the control worker still hears how their attempts ended.
    await shutDown(agents);
    if (agents.length > 0) {
      const announceStop = (): Promise<void> =>
        session.client.workflow
          .getHandle(orchestratorId(config.pool))
          .signal(SIGNAL.workerStopping, { worker: machine.id });
      await session.client.withDeadline(Date.now() + 2000, announceStop).catch(() => undefined);
    }
    await shutDown(control);
    await Promise.allSettled([ledger?.db.destroy(), connection.close(), session.close(), telemetry.stop()]);
  };
  // With the server gone, a worker would try for minutes to report to it. Temporal's timeouts cover what is left.
  return { failure, stop: () => Promise.race([stop(), sleep(STOP_TIMEOUT_MS, undefined, { ref: false })]) };
}

function converterFor(cipher: Cipher): DataConverter | undefined {
  if (!cipher.isOn) return undefined;
  Object.assign(globalThis, { YARDMASTER_ENCRYPTS: true });
  return {
    payloadCodecs: [cipher],
    failureConverterPath: fileURLToPath(new URL('../workflows/shared/failure-converter.js', import.meta.url)),
  };
}
