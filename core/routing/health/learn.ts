/** What the pool makes of the news about its agents, its workers and its repositories. */
import { hasDollarBudget } from '../../task/pricing.js';
import { addSpend } from '../../task/spend.js';
import { isoTime } from '../../util/duration.js';
import { type Effect, note } from '../effects.js';
import { markGone } from '../machines/news.js';
import { converses } from '../needs.js';
import { Roster } from '../roster.js';
import type { Lease, SlotRequest } from '../slot-request.js';
import type { AgentState, PoolState } from '../state.js';
import { recordFailures } from './alerts.js';
import { breakerAfter, type EndedLease, isSuspected } from './breaker.js';
import { dateOf, isSound, spentToday } from './health.js';
import { asksForRest, quotaIn, quotasOf, restAfter } from './quota.js';
import { type Alternatives, confirmStreaks, endDoubt, streakAfter } from './streak.js';
import { type TroubleNotice, troublesAfter } from './troubles.js';

const MAX_FAILED = 5;

export function learn(pool: PoolState, ended: Omit<EndedLease, 'others'>, nowMs: number): Effect[] {
  const { report, request } = ended;
  const effects: Effect[] = [];
  pool.today = { date: dateOf(nowMs), spend: addSpend(spentToday(pool, nowMs), report.spend) };
  recordFailures(pool, report.failures, nowMs);
  const member = Roster.of(pool, nowMs).named(report.agent);
  if (!member) return effects;
  const agent = member.state;
  Roster.outdate(pool, agent.name);
  if (report.outcome === 'succeeded') {
    agent.succeededAtMs = nowMs;
    agent.failed = undefined;
    const matters = agent.isUnpriced ?? report.hasDollarBudget ?? hasDollarBudget(pool.policy);
    const isUnpriced = (report.isUnpriced && converses(member.rules) && matters) || undefined;
    if (isUnpriced && !agent.isUnpriced)
      effects.push(
        note('orchestrator', 'unpriced', `${agent.name} has not said what its work cost.`, { agent: agent.name }),
      );
    agent.isUnpriced = isUnpriced;
    agent.workedAtMs = Math.max(agent.workedAtMs ?? 0, ended.grantedAtMs);
    confirmStreaks(pool.agents, request.task);
  } else if (report.outcome === 'unavailable' && report.failure?.isNewHere) {
    agent.turnedAway = [...(agent.turnedAway ?? []), { task: request.task, atMs: nowMs }].slice(-2);
  }

  if (report.outcome === 'transient' || report.outcome === 'permanent') {
    const tasks = [...new Set([...(agent.failed?.tasks ?? []), request.task])].slice(-MAX_FAILED);
    agent.failed = { tasks, code: report.code };
  }

  for (const name of quotasOf(pool, agent.name)) {
    const quota = asksForRest(report) ? quotaIn(pool.quotas, name) : pool.quotas.find((one) => one.name === name);
    if (!quota || !restAfter(quota, report, pool.policy, nowMs)) continue;
    const until = isoTime(quota.restUntilMs);
    effects.push(note('orchestrator', 'quota-rests', `Quota ${name} rests until ${until}.`, { quota: name, until }));
  }

  const others = (): Lease[] => pool.leases.filter((lease) => lease.agent === agent.name);
  effects.push(...judge(pool, agent, { ...ended, others }, nowMs));
  if (report.lostWorker !== null) effects.push(...loseWorker(pool, report.lostWorker, nowMs));
  return effects;
}

function judge(pool: PoolState, agent: AgentState, ended: EndedLease, nowMs: number): Effect[] {
  const { name, breaker: before } = agent;
  const rules = pool.policy.breaker;
  const alternatives = (): Alternatives => alternativesTo(agent, pool, nowMs);
  const { breaker, excused } = streakAfter(
    breakerAfter(before, ended, rules, nowMs),
    ended,
    alternatives,
    rules,
    nowMs,
  );
  agent.breaker = breaker;
  if (before.streak && isSuspected(before) && breaker.trips === 0 && ended.report.failure) {
    endDoubt(pool.agents, before.streak.sign);
    Roster.outdate(pool);
  }
  const excuses = excused.map(({ task, serial }): Effect => {
    return { kind: 'excuse', task, excuse: { agent: name, fromMs: serial, untilMs: Math.max(serial, nowMs) } };
  });
  if (breaker.trips === before.trips) return excuses;
  const event = breaker.trips > 0 ? 'opened' : 'closed';
  const data = { agent: name, cause: ended.report.code };
  return [...excuses, note('orchestrator', `breaker-${event}`, `The breaker of ${name} ${event}.`, data)];
}

function alternativesTo(agent: AgentState, pool: PoolState, nowMs: number): Alternatives {
  const roster = new Roster(pool, nowMs);
  return {
    hasOtherAgent: roster.all.some(
      ({ state, rules, obstacle }) => state !== agent && rules.weight > 0 && isSound(obstacle),
    ),
    streaks: pool.agents.flatMap(({ breaker: { streak } }) =>
      streak && streak.sinceMs > (agent.succeededAtMs ?? 0) ? [streak] : [],
    ),
    hasUntriedTask: pool.queue.lanes.some(({ needs }) => !needs.avoid && roster.isEligible(agent, needs)),
  };
}

/** A breaker that one task has opened all by itself does not make a new task wait. */
export function offerProbe(pool: PoolState, { task, needs }: SlotRequest): void {
  if (needs.avoid) return;
  for (const { name, breaker } of pool.agents) {
    if (breaker.trips === 0 || (breaker.onlyTask ?? task) === task) continue;
    breaker.openUntilMs = 0;
    Roster.outdate(pool, name);
  }
}

/** All of a worker's agents go at once, so that a task does not try one dead agent after another. */
export function loseWorker(pool: PoolState, worker: string, nowMs: number): Effect[] {
  const served = pool.agents.filter((agent) => agent.worker === worker);
  for (const agent of served) Object.assign(agent, { worker: null, workerSinceMs: nowMs });
  Roster.outdate(pool);
  const agents = served.map(({ name }) => name);
  const reported = pool.troubles?.filter(({ reporters }) => reporters.includes(worker)) ?? [];
  return [
    ...(agents.length > 0 ? [note('monitor', 'worker-gone', `Worker ${worker} is gone.`, { worker, agents })] : []),
    ...markGone(pool, worker),
    ...reported.flatMap(({ subject }) => trackTrouble(pool, { subject, from: worker, state: 'left' }, nowMs)),
  ];
}

export function trackTrouble(pool: PoolState, notice: TroubleNotice, nowMs: number): Effect[] {
  const { subject } = notice;
  const isKnown = (): boolean => pool.troubles?.some((trouble) => trouble.subject === subject) ?? false;
  const wasKnown = isKnown();
  pool.troubles = troublesAfter(pool.troubles ?? [], notice, nowMs);
  if (isKnown() === wasKnown) return [];
  const [event, message] = wasKnown ? ['trouble-ended', 'Nothing waits for'] : ['trouble', 'Work waits for'];
  return [note('monitor', event, `${message} ${subject}.`, { subject })];
}
