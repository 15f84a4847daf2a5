import { group } from 'd3-array';
import type { ORDER_ACTIONS } from '../protocol/messages.js';
import type { InForce } from '../schemas/policy.js';
import type { Signature, Stamp } from '../security/signature.js';
import { isoTime } from '../util/duration.js';
import { dispatch, leaseOf } from './dispatch.js';
import { type Effect, note } from './effects.js';
import { type Alert, gateAlert, raiseAlerts } from './health/alerts.js';
import { closedBreaker } from './health/breaker.js';
import { learn, loseWorker, offerProbe, trackTrouble } from './health/learn.js';
import { quotaIn, quotasOf } from './health/quota.js';
import type { TroubleNotice } from './health/troubles.js';
import { addLease, dropLease, findLease } from './leases.js';
import type { WorkerReport } from './machines/machines.js';
import { markSeen, takeReport } from './machines/news.js';
import {
  cutAt,
  dequeue,
  findRequest,
  forgetCuts,
  laneFor,
  laneIdOf,
  offer,
  requestsOf,
  requeue,
  unkeyedLaneFor,
} from './queue/queue.js';
import { ranked, rankOf } from './queue/rank.js';
import { Roster } from './roster.js';
import { isSettled, settle } from './settled.js';
import { type Claim, type Release, type RequestId, WORKER_LOST } from './slot-request.js';
import { agentsFor, type OpenGate, type PoolState } from './state.js';

export type PoolEvent =
  | { kind: 'claim'; claim: Claim }
  | { kind: 'release'; release: Release }
  | { kind: 'reclaim'; lease: RequestId; why: string }
  | { kind: 'survey'; survey: Survey }
  | { kind: 'gate'; task: string; gate: OpenGate | null }
  | { kind: 'trouble'; notice: TroubleNotice }
  | { kind: 'worker-seen'; agent: string; worker: string }
  | { kind: 'worker-gone'; worker: string }
  | { kind: 'machine'; report: WorkerReport }
  | { kind: 'policy'; policy: InForce }
  | { kind: 'alert'; alert: Omit<Alert, 'at'> }
  | { kind: 'order'; order: Order }
  /** `seen` has when each worker last asked for work. */
  | { kind: 'tick'; seen?: { worker: string; atMs: number }[] };

/** An operator's command. `resume` with an agent ends its drain and closes its breaker. */
export interface Order {
  action: (typeof ORDER_ACTIONS)[number];
  agent?: string;
  /** With `drain` and `resume`, in place of an agent. */
  machine?: string;
  by: string;
  stamp?: Stamp;
  signature?: Signature;
  /** Set by the orchestrator, once it has had the signature checked. */
  verified?: boolean;
  /** Set by the orchestrator, for a `resume` that a history of 0.2.0 has. */
  endsRest?: boolean;
}

/** What an order's signature names beside its action. No agent's name has a space. */
export const subjectOfOrder = ({ agent, machine }: Pick<Order, 'agent' | 'machine'>): string | undefined =>
  machine === undefined ? agent : `machine ${machine}`;

/** What the tasks themselves say they hold and wait for. */
export interface Survey {
  /** Read from each task, not from the visibility index, which lags. Only such a survey ends a rebuild. */
  exact: boolean;
  /** It has seen every request from before this time. */
  asOfMs?: number;
  claims: Claim[];
  /** Where requests were left out for lack of room. */
  cuts: {
    /** After which task, and from which rank on. */
    after: string;
    rank: number;
    /** They do not share that task's concurrency key, and so do not wait for it. */
    otherKey?: boolean;
  }[];
  gates: OpenGate[];
}

export const MAX_GATES = 50;

/**
 * The orchestrator's whole logic. The same state, event and time always give the same effects and the same next state.
 * The state is updated in place, because copying a long queue would cost more than the decision.
 * Unless it `explains`, a grant has no reason, which a simulation would not read.
 */
export function reduce(pool: PoolState, event: PoolEvent, nowMs: number, explains = true): Effect[] {
  const effects = apply(pool, event, nowMs);
  if (event.kind !== 'claim' && event.kind !== 'release') Roster.outdate(pool);
  // Causes are looked for at each tick, and at once after anything that was worth a note, such as a breaker opening.
  const eventful = event.kind === 'tick' || effects.some(({ kind }) => kind === 'note');
  if (event.kind === 'policy' || event.kind === 'survey') effects.push(...recallStranded(pool, nowMs));
  const { grants, preemptions } = dispatch(pool, nowMs, explains);
  for (const grant of grants) effects.push({ kind: 'grant', grant });
  for (const preemption of preemptions) effects.push({ kind: 'preempt', ...preemption });
  if (eventful) for (const alert of raiseAlerts(pool, nowMs)) effects.push({ kind: 'alert', alert });
  return effects;
}

function apply(pool: PoolState, event: PoolEvent, nowMs: number): Effect[] {
  switch (event.kind) {
    case 'claim':
      admit(pool, event.claim, nowMs);
      return [];
    case 'release':
      return release(pool, event.release, nowMs);
    case 'reclaim':
      return reclaim(pool, event.lease, event.why);
    case 'survey':
      return merge(pool, event.survey, nowMs);
    case 'gate':
      return trackGate(pool, event.task, event.gate, nowMs);
    case 'trouble':
      return trackTrouble(pool, event.notice, nowMs);
    case 'worker-seen':
      for (const agent of pool.agents.filter(({ name }) => name === event.agent)) {
        Object.assign(agent, { worker: event.worker, workerSinceMs: nowMs });
        if (agent.breaker.cause === WORKER_LOST) agent.breaker.openUntilMs = 0;
      }
      return [];
    case 'worker-gone':
      return loseWorker(pool, event.worker, nowMs);
    case 'machine':
      return takeReport(pool, event.report, nowMs);
    case 'policy':
      adopt(pool, event.policy, nowMs);
      return [];
    case 'alert':
      return [{ kind: 'alert', alert: { ...event.alert, at: isoTime(nowMs) } }];
    case 'order':
      return applyOrder(pool, event.order);
    case 'tick':
      for (const { worker, atMs } of event.seen ?? []) markSeen(pool, worker, atMs);
      return [];
  }
}

/** A task has at most one request or lease. A newer claim replaces it, and an older or repeated one changes nothing. */
function admit(pool: PoolState, { ticket: request, agent }: Claim, nowMs: number): void {
  if (isSettled(pool.settled, request)) return;
  const lease = findLease(pool.leases, request.task);
  const known = lease ?? findRequest(pool.queue, request.task)?.request;
  if (known && known.serial > request.serial) return;
  // A task that says it holds an agent is believed: its attempt is running whatever the books say.
  const correctsBooks = agent !== undefined && agent !== lease?.agent;
  if (known?.serial === request.serial && !correctsBooks) return;

  if (known) forget(pool, request);
  const waiting = ranked(request, pool.policy.routing);
  // Straight into its key's lane, so that a flood under one key is cut there and nowhere else.
  const key = request.concurrencyKey;
  const held = key !== undefined && pool.leases.some(({ concurrencyKey }) => concurrencyKey === key);
  if (agent === undefined) {
    offerProbe(pool, request);
    return offer(pool.queue, waiting, held ? { key } : {});
  }
  addLease(pool.leases, leaseOf(waiting, agent, nowMs));
  Roster.outdate(pool, agent);
}

/** Drops a task's request or lease, unless it is newer than `upTo`. */
function forget(pool: PoolState, upTo: RequestId): void {
  const lease = findLease(pool.leases, upTo.task);
  if (lease && lease.serial <= upTo.serial) {
    dropLease(pool.leases, lease);
    Roster.outdate(pool, lease.agent);
  }
  const waiting = findRequest(pool.queue, upTo.task);
  if (waiting && waiting.request.serial <= upTo.serial) dequeue(pool.queue, upTo.task);
}

function release(pool: PoolState, { task, serial, run, report }: Release, nowMs: number): Effect[] {
  const id = { task, serial, run };
  const grantedAtMs = findLease(pool.leases, task)?.grantedAtMs ?? nowMs;
  forget(pool, id);
  if (isSettled(pool.settled, id)) return [];
  settle(pool.settled, id);
  return report ? learn(pool, { report, request: id, grantedAtMs }, nowMs) : [];
}

/** The request is not marked as settled: its release may still come, with a report worth having. */
function reclaim(pool: PoolState, id: RequestId, why: string): Effect[] {
  const lease = findLease(pool.leases, id.task);
  if (lease?.serial !== id.serial || lease.run !== id.run) return [];
  forget(pool, lease);
  return [
    note('monitor', 'lease-reclaimed', `Took back the slot of ${lease.task} on ${lease.agent}: ${why}.`, { lease }),
  ];
}

/** When not all fit, the survey's choice takes the place of what happened to be in the queue. */
function takeRequests(pool: PoolState, { exact, asOfMs = 0, claims, cuts }: Survey, nowMs: number): void {
  const { queue } = pool;
  forgetCuts(queue);
  const chosen = new Map(claims.map(({ ticket: request }) => [request.task, request]));
  const cutsByKind = group(cuts, ({ after }) => {
    const request = chosen.get(after);
    return request && laneIdOf(request.needs);
  });
  for (const [kind, ofKind] of cutsByKind) {
    // One that ranks ahead of every cut was not passed over. The index, which can lag by minutes, has not shown it yet.
    const firstCut = Math.min(...ofKind.map(({ rank }) => rank));
    for (const { task, serial, rank } of requestsOf(queue, ({ needs }) => laneIdOf(needs) === kind)) {
      if (!chosen.has(task) && serial < asOfMs && rank >= firstCut) dequeue(queue, task);
    }
  }
  for (const claim of claims) if (exact || claim.agent === undefined) admit(pool, claim, nowMs);
  for (const { after, rank, otherKey } of cuts) {
    const request = chosen.get(after);
    if (!request) continue;
    const lane = findRequest(queue, after)?.lane;
    // If that request has been served meanwhile, what was left out behind it is still there.
    const isServed = isSettled(pool.settled, request) || findLease(pool.leases, after);
    if (isServed) cutAt(laneFor(queue, request.needs), rank);
    else if (otherKey && lane?.hold.key !== undefined) cutAt(unkeyedLaneFor(queue, request), rank);
    else if (lane) cutAt(lane, rank);
  }
}

function merge(pool: PoolState, survey: Survey, nowMs: number): Effect[] {
  const { exact, gates } = survey;
  takeRequests(pool, survey, nowMs);
  pool.gates = gates.slice(0, MAX_GATES);
  if (!exact || !pool.rebuilding) return [];
  pool.rebuilding = false;
  const message = `Restored policy version ${pool.version} and ${pool.leases.length} live leases.`;
  // Alerts that were not yet sent died with the last orchestrator. The ledger knows which were.
  const alerts = pool.gates.map((gate): Effect => ({ kind: 'alert', alert: gateAlert(gate, nowMs) }));
  return [note('orchestrator', 'rebuilt', message, { leases: pool.leases.length }), ...alerts];
}

/** A task plans again when it is granted. One whose old needs no agent meets would never be, so it is told to. */
function recallStranded(pool: PoolState, nowMs: number): Effect[] {
  const roster = new Roster(pool, nowMs);
  const stranded = requestsOf(pool.queue, ({ needs }) => roster.under(needs).eligible(needs).length === 0);
  return stranded.flatMap(({ task, policyVersion = Infinity }) =>
    policyVersion < pool.version ? { kind: 'recall', task } : [],
  );
}

function trackGate(pool: PoolState, task: string, gate: OpenGate | null, nowMs: number): Effect[] {
  pool.gates = pool.gates.filter((open) => open.task !== task);
  if (!gate) return [];
  if (pool.gates.length < MAX_GATES) pool.gates.push({ ...gate, said: undefined });
  return [{ kind: 'alert', alert: gateAlert(gate, nowMs) }];
}

function adopt(pool: PoolState, next: InForce, nowMs: number): void {
  if ((next.trial ?? next).version <= (pool.trial ?? pool).version) return;
  Object.assign(pool, next, { trial: next.trial, agents: agentsFor(next, pool.agents, nowMs) });
  pool.quotas = pool.quotas.filter(({ name }) =>
    pool.agents.some((agent) => quotasOf(next, agent.name).includes(name)),
  );
  // Ranks and holds both follow the policy. What was cut comes back with the next sweep.
  forgetCuts(pool.queue);
  requeue(pool.queue, requestsOf(pool.queue), (request) => rankOf(request, next.policy.routing));
}

function applyOrder(pool: PoolState, order: Order): Effect[] {
  const { action, agent: name, by, verified = false, signature, endsRest = action === 'end-rest' } = order;
  if (order.machine !== undefined) {
    for (const machine of pool.machines?.filter((one) => one.name === order.machine) ?? [])
      Object.assign(machine, { drained: action === 'drain', resumes: machine.resumes + Number(action === 'resume') });
    const data = { by, machine: order.machine, verified, signature };
    return [note('person', action, `${by} ordered: ${action} machine ${order.machine}.`, data)];
  }
  const agent = pool.agents.find((candidate) => candidate.name === name);
  if (action === 'rebuild') {
    // The queue stays: a request that the visibility index does not show yet would otherwise wait for the next sweep.
    Object.assign(pool, { rebuilding: true, leases: [] });
  } else if (agent) {
    if (action !== 'end-rest') agent.drained = action !== 'resume';
    if (action === 'resume') agent.breaker = closedBreaker();
    if (endsRest) for (const quota of quotasOf(pool, agent.name)) quotaIn(pool.quotas, quota).restUntilMs = 0;
  } else if (name === undefined) {
    pool.paused = action !== 'resume';
  }
  return [
    note('person', action, `${by} ordered: ${action} ${name ?? 'the pool'}.`, { by, agent: name, verified, signature }),
  ];
}
