import type { Policy } from '../../schemas/policy.js';
import { capReached, NO_SPEND, type Spend } from '../../task/spend.js';
import { countBy } from '../../util/collections.js';
import { DAY, isoTime } from '../../util/duration.js';
import { entryOf } from '../../util/json.js';
import { homeOfAgent } from '../machines/machines.js';
import type { Member, PoolState } from '../state.js';
import { describeCause, phaseOf } from './breaker.js';
import { nextStartAtMs, quotaNameOf } from './quota.js';

/** Why an agent, or the whole pool, takes no work now. */
export interface Obstacle {
  kind: 'rebuilding' | 'paused' | 'budget' | 'offline' | 'drained' | 'breaker' | 'resting' | 'quota' | 'full';
  message: string;
  /** When it ends by itself, if time alone ends it. */
  untilMs?: number;
}

const FULL: Obstacle = { kind: 'full', message: 'full' };

let last = { day: NaN, date: '' };

/** Every decision asks, and formatting a date would be a tenth of its cost. */
export function dateOf(nowMs: number): string {
  const day = Math.floor(nowMs / DAY);
  if (day !== last.day) last = { day, date: isoTime(nowMs).slice(0, 10) };
  return last.date;
}

export function spentToday(pool: PoolState, nowMs: number): Spend {
  return pool.today.date === dateOf(nowMs) ? pool.today.spend : NO_SPEND;
}

export function poolObstacle(pool: PoolState, nowMs: number): Obstacle | undefined {
  if (pool.rebuilding) return { kind: 'rebuilding', message: 'the orchestrator is reading back its leases' };
  if (pool.paused) return { kind: 'paused', message: 'the pool is paused' };
  const cap = capReached(spentToday(pool, nowMs), pool.policy.limits.daily);
  const midnightMs = (Math.floor(nowMs / DAY) + 1) * DAY;
  return cap
    ? { kind: 'budget', message: `the pool's daily budget is used up (${cap})`, untilMs: midnightMs }
    : undefined;
}

/** Says of each agent why it takes nothing now. Faults come before limits: `isSound` relies on that order. */
export function agentObstacles(
  pool: PoolState,
  policy: Policy,
  nowMs: number,
): (member: Member) => Obstacle | undefined {
  const quotas = pool.quotas.filter(({ restUntilMs, startsAtMs }) => nowMs < restUntilMs || startsAtMs.length > 0);
  const hasDrained = pool.machines?.some(({ drained }) => drained);
  let running: Map<string | undefined, number> | undefined;

  return ({ state, rules, load }) => {
    if (state.drained) return { kind: 'drained', message: 'drained' };
    const machine = hasDrained ? homeOfAgent(pool, state.name)?.machine : undefined;
    if (machine?.drained) return { kind: 'drained', message: `machine ${machine.name} is drained` };
    if (state.worker === null) return { kind: 'offline', message: 'no worker' };

    const { breaker } = state;
    const phase = phaseOf(breaker, nowMs);
    if (phase === 'open') {
      const message = `breaker open until ${isoTime(breaker.openUntilMs)} (${describeCause(breaker)})`;
      return { kind: 'breaker', message, untilMs: breaker.openUntilMs };
    }
    if (phase === 'half-open' && load > 0)
      return { kind: 'breaker', message: 'breaker half-open, with a probe under way' };

    const quota = quotas.find(({ name }) => name === quotaNameOf(policy, state.name));
    if (quota && nowMs < quota.restUntilMs) {
      return { kind: 'resting', message: `resting until ${isoTime(quota.restUntilMs)}`, untilMs: quota.restUntilMs };
    }
    const caps = entryOf(policy.quotas, rules.quota);
    const startAtMs = quota && caps ? nextStartAtMs(quota, caps) : 0;
    if (nowMs < startAtMs) {
      return {
        kind: 'quota',
        message: `quota ${rules.quota} allows a start at ${isoTime(startAtMs)}`,
        untilMs: startAtMs,
      };
    }
    if (load >= rules.capacity) return FULL;
    if (caps?.concurrency === undefined) return undefined;
    running ??= countBy(pool.leases, ({ agent }) => policy.agents[agent]?.quota);
    return (running.get(rules.quota) ?? 0) >= caps.concurrency
      ? { kind: 'quota', message: `quota ${rules.quota} is at its limit of ${caps.concurrency} at once` }
      : undefined;
  };
}

/** Whether an agent is in working order, though it may be busy. */
export function isSound(obstacle: Obstacle | undefined): boolean {
  return obstacle === undefined || obstacle.kind === 'full' || obstacle.kind === 'quota';
}
