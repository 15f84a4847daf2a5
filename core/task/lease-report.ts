/** What the orchestrator is told of a lease that has ended. */
import type { Outcome } from '../agents/report.js';
import { type Grant, type LeaseFailure, type LeaseReport, WORKER_LOST } from '../routing/slot-request.js';
import { unitHash } from '../scheduling/backoff.js';
import type { Problem } from '../util/errors.js';
import { clause } from '../util/text.js';
import type { AfterAttempt, Attempt, AttemptTotals } from './attempt.js';
import { addSpend, type Budget, NO_SPEND } from './spend.js';

export interface LeaseEnd {
  /** The task's totals before the lease, and what follows its last attempt. */
  before: AttemptTotals;
  after?: AfterAttempt;
  workerLost?: boolean;
  budget?: Budget;
}

export function leaseReportOf(grant: Grant, attempts: readonly Attempt[], end: LeaseEnd): LeaseReport {
  const last = attempts.at(-1);
  const { workerLost = false } = end;
  return {
    agent: grant.agent,
    outcome: last ? outcomeForAgent(last) : workerLost ? 'unavailable' : 'cancelled',
    code: last?.error?.code ?? (workerLost ? WORKER_LOST : null),
    failures: attempts.filter(({ counted }) => counted).length,
    retryAfterMs: last?.retryAfterMs ?? null,
    lostWorker: workerLost ? grant.worker : null,
    spend: attempts.map(({ spend }) => spend).reduce(addSpend, NO_SPEND),
    isUnpriced: last?.spend.usd === null || undefined,
    hasDollarBudget: end.budget?.usd !== undefined || undefined,
    failure: last?.error && isEvidence(last.error, attempts, end) ? failureOf(grant, last.error, end) : undefined,
  };
}

/** A repository's fault, or work out of its reach, says nothing about the agent, and one that proved to be the task's is like any of the task's. */
function outcomeForAgent({ outcome, owner, error }: Attempt): Outcome {
  if (owner === 'repository' || error?.code === 'repo_unknown' || error?.code === 'work_elsewhere') return 'cancelled';
  return owner === 'task' && outcome === 'unavailable' ? 'transient' : outcome;
}

/** An agent that has worked until its timeout is not broken, and a task that may try only once is not waiting for a verdict. */
function isEvidence({ code }: Problem, attempts: readonly Attempt[], { before, after }: LeaseEnd): boolean {
  const isExhausted = after?.kind === 'escalate' && after.problem.code === 'attempts_exhausted';
  return code !== 'timeout' && !(isExhausted && before.failures === 0 && attempts.length === 1);
}

function failureOf({ task, agent, needs }: Grant, { code, message }: Problem, { before }: LeaseEnd): LeaseFailure {
  const words = message.replace(/[\w.:-]+/g, (word) =>
    /\d/.test(word) || [task, agent].includes(word.replace(/[.:]+$/, '')) ? '#' : word,
  );
  return {
    message: clause(message, 200),
    sign: unitHash(`${code} ${words.slice(-300)}`),
    isFirst: before.failures === 0 && !before.wasExcused,
    isNewHere: !needs?.avoid?.includes(agent),
  };
}
