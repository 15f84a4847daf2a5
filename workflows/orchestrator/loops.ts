/**
 * What the orchestrator does beside routing. Each loop reads what is to be done from the state, so one
 * that is cut off by continue-as-new simply begins again in the next run. None of them can hold up a grant.
 */
import { type ActivityInterfaceFor, condition, patched, proxyActivities, sleep } from '@temporalio/workflow';
import type { AgentActivities, NotifyActivities, PoolActivities } from '../../activities/index.js';
import { agentQueue, controlQueue } from '../../core/protocol/names.js';
import { nextWakeMs } from '../../core/routing/dispatch.js';
import type { Alert } from '../../core/routing/health/alerts.js';
import { newsOfHoldUps } from '../../core/routing/hold-ups.js';
import { findLease } from '../../core/routing/leases.js';
import { findRequest, needsRefill } from '../../core/routing/queue/queue.js';
import type { Claim } from '../../core/routing/slot-request.js';
import { snapshotOf } from '../../core/routing/state.js';
import { MINUTE, toMs } from '../../core/util/duration.js';
import { rootMessageOf } from '../../core/util/errors.js';
import { countTurn } from '../shared/count-turn.js';
import type { Dispatcher } from './dispatcher.js';

export function poolRoles(summary: string): ActivityInterfaceFor<PoolActivities> {
  return proxyActivities<PoolActivities>({
    summary,
    startToCloseTimeout: '10m',
    // These run in the control worker. When it is killed, the next one should not wait long to take over.
    heartbeatTimeout: '4s',
    retry: { initialInterval: '200ms', maximumInterval: '30s' },
  });
}

/** An idle pool is looked at this many times less often, and the sweep comes round once in this many intervals. */
const SLOW = 12;

export function startLoops(dispatcher: Dispatcher): Promise<unknown> {
  return Promise.all(
    [monitor, followPolicy, keepMonitors, survey, endRests, findWorkers, record, handOver, notify].map((loop) =>
      loop(dispatcher),
    ),
  );
}

async function monitor(dispatcher: Dispatcher): Promise<never> {
  const { pool, due } = dispatcher;
  const busy = (): boolean => pool.leases.length > 0 || pool.queue.lanes.length > 0;
  for (; ; countTurn()) {
    const intervalMs = toMs(pool.policy.monitor.interval);
    await sleep(Math.max(1, due.roundAtMs + intervalMs - Date.now()), { summary: 'Next round of the Monitor' });
    if (!busy()) await condition(busy, intervalMs * (SLOW - 1), { summary: 'Next round of the Monitor, when idle' });

    // A worker can report a moment before it polls.
    const reported = (pool.machines ?? [])
      .flatMap(({ workers }) => workers)
      .filter(({ isGone, sinceMs }) => !isGone && Date.now() - sinceMs > MINUTE / 2);
    const queues = new Map([
      ...reported.map(({ report }) => [report.worker, report.queue] as const),
      ...pool.agents.flatMap(({ name, worker }) =>
        worker === null ? [] : [[worker, agentQueue(dispatcher.name, name)] as const],
      ),
    ]);
    const served = [...queues].map(([worker, queue]) => ({ worker, queue }));
    const { holdUps, told } = newsOfHoldUps(pool, due.told ?? [], Date.now());
    const roles = poolRoles('Monitor: check leases and workers');
    const found = await roles.inspect({ leases: pool.leases, served, holdUps });
    due.told = told;
    // In a busy pool, some tasks have released their leases and ended during the look.
    const dead = found.dead.filter(({ lease }) => findLease(pool.leases, lease.task)?.serial === lease.serial);
    for (const { lease, why } of dead) dispatcher.apply({ kind: 'reclaim', lease, why });
    for (const worker of found.silent) dispatcher.apply({ kind: 'worker-gone', worker });
    dispatcher.apply({ kind: 'tick', seen: found.seen });
    // The holder of a dead lease may have been reset, and be waiting for a grant that it will not get otherwise.
    if (dead.length > 0) due.sweepAtMs = 0;
    due.roundAtMs = Date.now();
  }
}

/** The policy comes from the ledger alone. A signal, which anyone could send, only says when to look. */
async function followPolicy(dispatcher: Dispatcher): Promise<never> {
  const { due, pool } = dispatcher;
  // A read that continue-as-new cuts off is made again, so `due.policy` stays set until one has found nothing new.
  for (; ; countTurn()) {
    await condition(() => due.policy);
    const { wakes } = due;
    const { policy } = await poolRoles('Read the policy from the ledger').restore();
    const isNew = (policy.trial ?? policy).version > (pool.trial ?? pool).version;
    // A wake during the read may be for a version that the read came too early for.
    due.policy = isNew || (due.wakes !== wakes && patched('wake-during-read'));
    if (isNew) dispatcher.apply({ kind: 'policy', policy });
  }
}

/** Each traffic target has a workflow that watches it. Starting one that runs fails, which is how a lost one comes back. */
async function keepMonitors({ pool, commands }: Dispatcher): Promise<never> {
  for (; ; countTurn()) {
    const { version, policy } = pool;
    const targets = Object.keys(policy.traffic);
    for (const target of targets) commands.add({ kind: 'monitor', target });
    const isNew = (): boolean => pool.version !== version;
    await (targets.length > 0
      ? condition(isNew, '5m', { summary: 'See that the traffic is watched' })
      : condition(isNew));
  }
}

/** Reads the tasks' own claims: all of them in a rebuild, and otherwise the requests that were cut or lost. */
async function survey(dispatcher: Dispatcher): Promise<never> {
  const { pool, due } = dispatcher;
  for (; ; countTurn()) {
    const urgent = (): boolean => pool.rebuilding || due.sweepAtMs === 0 || needsRefill(pool.queue);
    if (!urgent() && due.sweepAtMs > Date.now())
      await condition(urgent, due.sweepAtMs - Date.now(), { summary: 'Next sweep' });

    // A wish that comes while this sweep is under way sets it back to 0, and gets a sweep of its own.
    due.sweepAtMs = 1;
    const exact = pool.rebuilding;
    const roles = poolRoles(exact ? 'Monitor: read back leases' : 'Monitor: sweep for waiting tasks');
    const beganMs = Date.now();
    const found = await roles.survey({ exact, routing: pool.policy.routing });
    const tookMs = Date.now() - beganMs;
    // The visibility index may be behind: it does not show what was cut, or shows requests only now. More may follow.
    const isNew = ({ ticket: request }: Claim): boolean => !findRequest(pool.queue, request.task);
    const again =
      exact || (found.cuts.length === 0 && (pool.queue.lanes.some(({ cut }) => cut) || found.claims.some(isNew)));
    // A sweep takes longer the more tasks wait, and must not take the time that would serve them.
    const pauseMs = Math.max(toMs(pool.policy.monitor.interval), exact ? 0 : 3 * tookMs);
    if (due.sweepAtMs !== 0) due.sweepAtMs = Date.now() + pauseMs * (again ? 1 : SLOW);
    dispatcher.apply({ kind: 'survey', survey: found });
    if (needsRefill(pool.queue)) await sleep(Math.max(250, tookMs), { summary: 'Pause between sweeps' });
  }
}

/** Ends rests and cooldowns on time. The timer is set again only when that time changes. */
async function endRests(dispatcher: Dispatcher): Promise<never> {
  let known = { events: -1, atMs: undefined as number | undefined };
  const nextMs = (): number | undefined => {
    if (known.events !== dispatcher.events)
      known = { events: dispatcher.events, atMs: nextWakeMs(dispatcher.pool, Date.now()) };
    return known.atMs;
  };
  for (; ; countTurn()) {
    const atMs = nextMs();
    const changed = (): boolean => nextMs() !== atMs;
    if (atMs === undefined) await condition(changed);
    else if (!(await condition(changed, Math.max(1, atMs - Date.now()), { summary: 'A rest or cooldown ends' }))) {
      dispatcher.apply({ kind: 'tick' });
    }
  }
}

/** Leaves a question on the queue of each agent that has no worker. The first worker to come answers it. */
async function findWorkers(dispatcher: Dispatcher): Promise<never> {
  const asked = new Set<string>();
  const unasked = (): string[] =>
    dispatcher.pool.agents.filter(({ name, worker }) => worker === null && !asked.has(name)).map(({ name }) => name);
  for (; ; countTurn()) {
    await condition(() => unasked().length > 0);
    for (const agent of unasked()) {
      asked.add(agent);
      void proxyActivities<AgentActivities>({
        summary: `Monitor: wait for a worker of ${agent}`,
        taskQueue: agentQueue(dispatcher.name, agent),
        scheduleToStartTimeout: '1h',
        startToCloseTimeout: '2s',
        retry: { initialInterval: '200ms', maximumInterval: '1s' },
      })
        .greet()
        .then(
          (worker) => dispatcher.apply({ kind: 'worker-seen', agent, worker }),
          () => undefined,
        )
        .finally(() => asked.delete(agent));
    }
  }
}

/** Saves the trail as it grows, and with it the snapshot. A snapshot that changed alone waits for the next tick. */
async function record(dispatcher: Dispatcher): Promise<never> {
  const { trail, pool, epoch } = dispatcher;
  for (let saved = ''; ; countTurn()) {
    const { ticks } = dispatcher;
    await condition(() => trail.state.unsaved.length > 0 || dispatcher.ticks !== ticks);
    const snapshot = snapshotOf(pool);
    const text = JSON.stringify(snapshot);
    if (trail.state.unsaved.length === 0 && text === saved) continue;
    await trail.flush((entries) =>
      poolRoles('Ledger').recordPool({ epoch: trail.state.chain ?? epoch, entries, standing: snapshot }),
    );
    saved = text;
  }
}

const MAX_UNSAVED = 200;

/** While the ledger is down, each full batch of entries goes to a workflow of its own, and a new chain begins. */
async function handOver({ trail: { state }, commands, epoch }: Dispatcher): Promise<never> {
  for (; ; countTurn()) {
    await condition(() => state.unsaved.length >= MAX_UNSAVED);
    if (!patched('hand-over-entries')) await condition(() => false);
    const entries = state.unsaved.splice(0, MAX_UNSAVED);
    commands.add({ kind: 'record', chain: state.chain ?? epoch, entries });
    state.chain = `${epoch}+${entries.at(-1)?.seq}`;
  }
}

const MAX_NOTIFYING = 200;

/** Batches run side by side, on another queue than the Monitor's, so a dead notifier holds up nothing. */
async function notify({ name, alerts, trail }: Dispatcher): Promise<never> {
  const notifiers = proxyActivities<NotifyActivities>({
    summary: 'Notify',
    taskQueue: controlQueue(name),
    startToCloseTimeout: '10m',
    heartbeatTimeout: '10s',
    retry: { initialInterval: '2s', maximumInterval: '2m', maximumAttempts: 8 },
  });
  const sending = new Set<Alert>();
  let batches = 0;
  for (; ; countTurn()) {
    await condition(() => alerts.length > sending.size && batches < MAX_NOTIFYING);
    const batch = alerts.filter((alert) => !sending.has(alert)).slice(0, 20);
    for (const alert of batch) sending.add(alert);
    batches += 1;
    void notifiers
      .notify(batch)
      .catch((error: unknown) => {
        trail.note('monitor', 'not-notified', rootMessageOf(error), { alerts: batch.map(({ id }) => id) });
      })
      .finally(() => {
        batches -= 1;
        for (const alert of batch) if (sending.delete(alert)) alerts.splice(alerts.indexOf(alert), 1);
      });
  }
}
