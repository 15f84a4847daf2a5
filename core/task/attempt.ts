import type { Account, Outcome } from '../agents/report.js';
import { type Grant, WORKER_LOST } from '../routing/slot-request.js';
import { backoffMs } from '../scheduling/backoff.js';
import { formatMs, toMs } from '../util/duration.js';
import type { Problem } from '../util/errors.js';
import { entryOf } from '../util/json.js';
import { oneLine, plural } from '../util/text.js';
import type { Plan } from './plan.js';
import { addSpend, capReached, NO_SPEND, type Spend } from './spend.js';

export type Owner = 'task' | 'agent' | 'provider' | 'repository' | 'machine';

/** One run of one agent on one task. */
export interface Attempt {
  /** From 1, across agents, rework rounds and generations. */
  number: number;
  /** Names the attempt's log, worktree and ref. Unlike `number`, it stays unique when a workflow is reset. */
  key: string;
  agent: string;
  /** What was run for it, with secrets masked: `setup`, and the agent's program or request. */
  commands?: string[];
  /** What its permissions or its sandbox refused it. */
  hindrance?: string;
  /** Only if it ended in order. */
  account?: Account;
  outcome: Outcome;
  error: Problem | null;
  startedAt: string;
  endedAt: string;
  spend: Spend;
  /** Whether it counts toward `retry.attempts`. */
  counted: boolean;
  /** Whose fault its failure is. */
  owner?: Owner;
  /** False only when it is certain that the agent did nothing, so that even non-idempotent work may run again. */
  mayHaveActed: boolean;
  /** How long the agent asked to be left alone: a Retry-After, or the time until its quota resets. */
  retryAfterMs: number | null;
  /** The backoff that followed. */
  nextDelayMs: number | null;
}

export function describeAttempt({ number, agent, outcome, error, spend, nextDelayMs, account }: Attempt): string {
  const next = nextDelayMs === null ? '' : `, next in ${formatMs(nextDelayMs)}`;
  const why = error ? ` (${error.code}): ${oneLine(error.message, 300)}` : '.';
  return `Attempt ${number} on ${agent}: ${account?.question ? 'asked' : account?.declined ? 'declined' : outcome} after ${formatMs(spend.timeMs)}${next}${why}`;
}

/** What the retry rules need to know about a task's attempts so far. */
export interface AttemptTotals {
  /** Counted attempts since the task began or a person last stepped in. So are the next three. */
  failures: number;
  /** The time those took, with their backoff. Queues, rests and gates are not in it. */
  elapsedMs: number;
  /** Attempts that ended early and were not counted. */
  interruptions: number;
  /** Of those, how many in a row found their agent unavailable, and how many in a row lost their worker. */
  setbacks?: number;
  losses?: number;
  /** For each agent, when the first of those setbacks there ended. */
  unavailableSinceMs?: Record<string, number>;
  /** A failure that could have been the task's has been put down to an agent. */
  wasExcused?: boolean;
  repeated: Repetition;
  /** Never reset. */
  spend: Spend;
}

export interface Repetition {
  signature: string;
  times: number;
}

export const NO_REPETITION: Repetition = { signature: '', times: 0 };

export function freshTotals(spend: Spend = NO_SPEND): AttemptTotals {
  return { failures: 0, elapsedMs: 0, interruptions: 0, repeated: NO_REPETITION, spend };
}

/** Numbers and hashes are left out of the comparison: times, ports and ids differ from one run to the next. */
export function repeat(previous: Repetition, { code, message }: Problem): Repetition {
  const signature = `${code} ${message.replace(/[0-9a-f]*\d[0-9a-f]*/gi, '#').slice(-300)}`;
  return { signature, times: signature === previous.signature ? previous.times + 1 : 1 };
}

export function totalsWith(totals: AttemptTotals, attempt: Attempt): AttemptTotals {
  const spend = addSpend(totals.spend, attempt.spend);
  if (!attempt.error)
    return { ...totals, spend, repeated: NO_REPETITION, setbacks: 0, losses: 0, unavailableSinceMs: undefined };
  if (!attempt.counted) {
    const { interruptions, setbacks = 0, losses = 0, wasExcused } = totals;
    const isLoss = attempt.error.code === WORKER_LOST;
    return {
      ...totals,
      spend,
      interruptions: interruptions + 1,
      setbacks: setbacks + Number(isSetback(attempt)),
      ...(isSetback(attempt) && {
        unavailableSinceMs: { [attempt.agent]: Date.parse(attempt.endedAt), ...totals.unavailableSinceMs },
      }),
      losses: isLoss ? losses + 1 : 0,
      wasExcused: wasExcused || attempt.outcome === 'transient',
    };
  }
  return {
    ...totals,
    spend,
    failures: totals.failures + 1,
    elapsedMs: totals.elapsedMs + attempt.spend.timeMs + (attempt.nextDelayMs ?? 0),
    repeated: repeat(totals.repeated, attempt.error),
  };
}

/** Takes back an attempt that was counted. */
export function totalsWithout(totals: AttemptTotals, { spend, nextDelayMs }: Attempt): AttemptTotals {
  const elapsedMs = totals.elapsedMs - spend.timeMs - (nextDelayMs ?? 0);
  return { ...totals, failures: totals.failures - 1, elapsedMs, repeated: NO_REPETITION, wasExcused: true };
}

function isSetback({ outcome, owner, error }: Attempt): boolean {
  return outcome === 'unavailable' && owner !== undefined && owner !== 'repository' && error?.code !== WORKER_LOST;
}

export type AfterAttempt =
  | { kind: 'done' }
  | { kind: 'back-off'; delayMs: number }
  | { kind: 'reroute' }
  | { kind: 'await-repository'; problem: Problem }
  | { kind: 'escalate'; problem: Problem };

/** Each interruption adds to the task's history, which Temporal ends at 51,200 events. */
const MAX_INTERRUPTIONS = 200;

/** Decides what follows an attempt, given the totals before it. The agent's worker and the task workflow both ask. */
export function afterAttempt(attempt: Attempt, before: AttemptTotals, plan: Plan, seed: string): AfterAttempt {
  const { error } = attempt;
  if (!error) return { kind: 'done' };
  const totals = totalsWith(before, { ...attempt, nextDelayMs: null });
  const escalate = (code: string, why: string): AfterAttempt => ({
    kind: 'escalate',
    problem: { code, message: `${why} Last error: ${error.message}` },
  });

  if (attempt.outcome === 'permanent') return { kind: 'escalate', problem: error };
  if (!plan.idempotent && attempt.mayHaveActed) {
    return escalate('outcome_unknown', 'The task is not idempotent, and it may have had its effect.');
  }
  const cap = capReached(totals.spend, plan.budget);
  if (cap) return escalate('budget_exhausted', `The budget is used up: ${cap}.`);
  if (totals.interruptions >= MAX_INTERRUPTIONS) {
    return escalate('too_many_interruptions', `The task was interrupted ${totals.interruptions} times.`);
  }
  if (!attempt.counted) {
    const { setbacks = 0, losses = 0 } = totals;
    if (attempt.owner === 'repository') return { kind: 'await-repository', problem: error };
    if (losses >= plan.escalation.repeats) return escalate(WORKER_LOST, `Its worker died ${losses} times in a row.`);
    if (error.code === 'work_elsewhere') {
      // An agent that is avoided gets the task again only if there is no other.
      const isLast = entryOf(before.unavailableSinceMs ?? {}, attempt.agent) !== undefined;
      return isLast ? { kind: 'escalate', problem: error } : { kind: 'reroute' };
    }
    // An unavailable agent is left at once for another. If that ends the same way, there may be no other, so it waits.
    if (!isSetback(attempt) || setbacks === 1) return { kind: 'reroute' };
    return { kind: 'back-off', delayMs: backoffMs(plan.retry, setbacks - 1, seed) };
  }
  if (totals.failures >= plan.retry.attempts) {
    return escalate('attempts_exhausted', `${plural(totals.failures, 'attempt')} failed.`);
  }
  if (totals.repeated.times >= plan.escalation.repeats) {
    return escalate('failure_repeats', `The same failure came ${totals.repeated.times} times in a row.`);
  }

  const backoff = Math.max(backoffMs(plan.retry, totals.failures, seed), attempt.retryAfterMs ?? 0);
  const delayMs =
    attempt.outcome === 'transient' || (totals.repeated.times > 1 && error.code !== WORKER_LOST) ? backoff : 0;
  if (totals.elapsedMs + delayMs > toMs(plan.retry.maxElapsed)) {
    const spent = formatMs(totals.elapsedMs);
    return escalate('retry_time_exhausted', `After ${spent}, another try would pass retry.maxElapsed.`);
  }
  return delayMs > 0 ? { kind: 'back-off', delayMs } : { kind: 'reroute' };
}

/** Whether a backoff may be spent under the same lease. `roomMs` is the time until the task's window closes. */
export function holdsSlot({ outcome, nextDelayMs }: Attempt, grant: Grant, plan: Plan, roomMs: number): boolean {
  const isShort = nextDelayMs !== null && nextDelayMs <= Math.min(toMs(plan.retry.holdSlot), roomMs);
  return isShort && outcome === 'transient' && !grant.oneAttempt && plan.idempotent;
}

const MAX_AVOIDED = 8;

/** The task goes to an agent that is avoided only if no other is in working order. */
export function avoiding(avoided: readonly string[], agent: string): string[] {
  return [...avoided.filter((other) => other !== agent), agent].slice(-MAX_AVOIDED);
}

/** Whether another agent might fare better. */
export function isAgentsFailure({ counted, outcome, error }: Attempt): boolean {
  return (counted || outcome === 'transient' || outcome === 'unavailable') && error?.code !== WORKER_LOST;
}
