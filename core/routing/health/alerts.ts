import { formatMs, isoTime, MINUTE, toMs } from '../../util/duration.js';
import { homeOfAgent } from '../machines/machines.js';
import { gapsOf, machinesOf } from '../machines/view.js';
import type { OpenGate, PoolState } from '../state.js';
import { describeCause } from './breaker.js';
import { dateOf, poolObstacle } from './health.js';
import type { Trouble } from './troubles.js';

/** Those that other workflows send through the orchestrator. */
export const CHANGE_ALERTS = ['change-unusual', 'rolled-back', 'drift', 'backend'] as const;

export interface Alert {
  /** The same for every delivery of one alert, so a receiver can drop repeats. */
  id: string;
  kind:
    | 'approval'
    | 'escalation'
    | 'stalled'
    | 'breaker-open'
    | 'retry-storm'
    | 'worker-missing'
    | 'budget'
    | Trouble['owner']
    | (typeof CHANGE_ALERTS)[number];
  at: string;
  message: string;
  task?: string;
  agent?: string;
}

type Cause = Omit<Alert, 'id' | 'at'> & { key: string };

const STORM_WINDOW_MS = 5 * MINUTE;
/** A worker that restarts is back within this many rounds of the Monitor, and is no news. */
const WORKER_GRACE_ROUNDS = 6;
const MAX_STALLED = 20;

export function gateAlert({ task, title, kind, digest, reason, cause, asks, said }: OpenGate, nowMs: number): Alert {
  const state = kind === 'approval' ? 'waits for approval' : asks ? 'has a question' : 'is escalated';
  const message = `${task} (${title}) ${state}: ${reason}${said ? ` In the agent's words: ${said}` : ''}`;
  return { id: cause ?? `${kind}:${task}:${digest}`, kind, at: isoTime(nowMs), message, task };
}

export function recordFailures(pool: PoolState, count: number, nowMs: number): void {
  if (count === 0) return;
  const enough = pool.policy.monitor.retryStorm;
  pool.failuresAtMs = [...pool.failuresAtMs, ...Array.from({ length: Math.min(count, enough) }, () => nowMs)].slice(
    -enough,
  );
}

/** An alert for each cause that has begun to hold. A cause alerts again only after it has ended and come back. */
export function raiseAlerts(pool: PoolState, nowMs: number): Alert[] {
  if (pool.rebuilding) return [];
  const causes = [...agentCauses(pool, nowMs), ...poolCauses(pool, nowMs), ...stalledTasks(pool, nowMs)];
  const fresh = causes.filter(({ key }) => !pool.alerted.includes(key));
  pool.alerted = causes.map(({ key }) => key);
  return fresh.map(({ key, ...alert }) => ({ ...alert, id: `${key}:${nowMs}`, at: isoTime(nowMs) }));
}

function* agentCauses(pool: PoolState, nowMs: number): Generator<Cause> {
  const graceMs = WORKER_GRACE_ROUNDS * toMs(pool.policy.monitor.interval);
  for (const { name: agent, breaker, worker, workerSinceMs, drained, isUnpriced } of pool.agents) {
    if (isUnpriced) {
      const message = `${agent} does not report dollars, so no budget in dollars stops it. Give its model under prices, or set a budget in tokens or time.`;
      yield { key: `unpriced:${agent}`, kind: 'budget', agent, message };
    }
    if (breaker.trips > 0) {
      const message = `The breaker of ${agent} is open after ${breaker.failures} failures (${describeCause(breaker)}).`;
      yield { key: `breaker-open:${agent}`, kind: 'breaker-open', agent, message };
    }
    const key = `worker-missing:${agent}`;
    const isDrained = drained || (worker === null && homeOfAgent(pool, agent)?.machine.drained);
    if (worker === null && !isDrained && (nowMs - workerSinceMs >= graceMs || pool.alerted.includes(key))) {
      const machine = homeOfAgent(pool, agent)?.machine.name;
      const cure = machine ? `See that machine ${machine} is up and connected, or start` : 'Start';
      const message = `No worker serves ${agent}. ${cure} one with: yardmaster worker --agent ${agent}`;
      yield { key, kind: 'worker-missing', agent, message };
    }
  }
}

function* poolCauses(pool: PoolState, nowMs: number): Generator<Cause> {
  for (const { owner, subject, message } of [...(pool.troubles ?? []), ...gapsOf(pool)])
    yield { key: `trouble:${subject}`, kind: owner, message };
  for (const { name, state, faults } of machinesOf(pool))
    if (state === 'resting') yield { key: `rests:${name}`, kind: 'machine', message: faults.join(' ') };
  const failures = pool.failuresAtMs.filter((atMs) => nowMs - atMs < STORM_WINDOW_MS).length;
  // A storm ends at half the rate that begins it, so that a rate near the limit does not alert again and again.
  const threshold = pool.policy.monitor.retryStorm / (pool.alerted.includes('retry-storm') ? 2 : 1);
  if (failures >= threshold) {
    const message = `${failures} attempts failed within ${formatMs(STORM_WINDOW_MS)}.`;
    yield { key: 'retry-storm', kind: 'retry-storm', message };
  }
  const obstacle = poolObstacle(pool, nowMs);
  if (obstacle?.kind === 'budget') {
    yield {
      key: `budget:${dateOf(nowMs)}`,
      kind: 'budget',
      message: `Nothing more starts today: ${obstacle.message}.`,
    };
  }
}

function stalledTasks(pool: PoolState, nowMs: number): Cause[] {
  const { stalledAfter } = pool.policy.monitor;
  const cutoffMs = nowMs - toMs(stalledAfter);
  const running = pool.leases
    .filter(({ grantedAtMs }) => grantedAtMs <= cutoffMs)
    .map(({ task, agent }): Cause => {
      const message = `${task} has held its slot on ${agent} for over ${stalledAfter}.`;
      return { key: `stalled:${task}`, kind: 'stalled', task, agent, message };
    });
  // A serial is the time of the request. One alert stands for the whole lane, since its requests share the cause.
  const waiting = (pool.paused ? [] : pool.queue.lanes).flatMap(({ id, tickets: requests }): Cause[] => {
    const task = requests.slice(0, MAX_STALLED).find(({ serial }) => serial <= cutoffMs)?.task;
    const message = `${task} has waited over ${stalledAfter} for an agent, in a queue of ${requests.length}.`;
    return task === undefined ? [] : [{ key: `stalled-queue:${id}`, kind: 'stalled', task, message }];
  });
  return [...running.slice(0, MAX_STALLED), ...waiting.slice(0, MAX_STALLED)];
}
