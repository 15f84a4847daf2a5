import { DAY, isoTime } from '../duration.js';
import { entryOf } from '../json.js';
import { capReached, NO_SPEND, type Spend } from '../spend.js';
import { phaseOf } from './breaker.js';
import { nextStartAtMs, quotaNameOf } from './quota.js';
import type { Member, PoolState } from './state.js';

/** Why an agent, or the whole pool, takes no work now. */
export interface Obstacle {
  kind: 'rebuilding' | 'paused' | 'budget' | 'offline' | 'drained' | 'breaker' | 'resting' | 'quota' | 'full';
  message: string;
  /** When it ends by itself, if time alone ends it. */
  untilMs?: number;
}

export const dateOf = (nowMs: number): string => isoTime(nowMs).slice(0, 10);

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

/** Faults come before limits: `isSound` relies on that order. */
export function agentObstacle(pool: PoolState, { state, rules, load }: Member, nowMs: number): Obstacle | undefined {
  if (state.drained) return { kind: 'drained', message: 'drained' };
  if (state.worker === null) return { kind: 'offline', message: 'no worker' };

  const { breaker } = state;
  const phase = phaseOf(breaker, nowMs);
  if (phase === 'open') {
    const message = `breaker open until ${isoTime(breaker.openUntilMs)} (${breaker.cause})`;
    return { kind: 'breaker', message, untilMs: breaker.openUntilMs };
  }
  if (phase === 'half-open' && load > 0)
    return { kind: 'breaker', message: 'breaker half-open, with a probe under way' };

  const quotaName = quotaNameOf(pool.policy, state.name);
  const quota = pool.quotas.find(({ name }) => name === quotaName);
  if (quota && nowMs < quota.restUntilMs) {
    return { kind: 'resting', message: `resting until ${isoTime(quota.restUntilMs)}`, untilMs: quota.restUntilMs };
  }
  if (load >= rules.capacity) return { kind: 'full', message: 'full' };

  const caps = entryOf(pool.policy.quotas, quotaName);
  if (!caps) return undefined;
  const startAtMs = quota ? nextStartAtMs(quota, caps) : 0;
  if (nowMs < startAtMs) {
    return { kind: 'quota', message: `quota ${quotaName} allows a start at ${isoTime(startAtMs)}`, untilMs: startAtMs };
  }
  const running = pool.leases.filter(({ agent }) => quotaNameOf(pool.policy, agent) === quotaName).length;
  const atLimit = running >= (caps.concurrency ?? Infinity);
  return atLimit ? { kind: 'quota', message: `quota ${quotaName} is at its limit of ${running} at once` } : undefined;
}

/** Whether an agent is in working order, though it may be busy. */
export function isSound(obstacle: Obstacle | undefined): boolean {
  return obstacle === undefined || obstacle.kind === 'full' || obstacle.kind === 'quota';
}
