import {
  ActivityFailure,
  ApplicationFailure,
  defineSignal,
  isCancellation,
  setHandler,
  sleep,
  TimeoutFailure,
} from '@temporalio/workflow';
import {
  type Assignment,
  beginAttempt,
  FAILURE,
  isProgress,
  lostAttempt,
  NO_PROGRESS,
  type Stint,
} from '../../core/assignment.js';
import { type Attempt, describeAttempt, type Sequel, sequelOf, tallyWith } from '../../core/attempt.js';
import { formatMs, isoTime } from '../../core/duration.js';
import { rootMessageOf } from '../../core/errors.js';
import { isAttempt } from '../../core/messages.js';
import { describeNeeds } from '../../core/plan.js';
import { SIGNAL } from '../../core/protocol.js';
import { addSpend, capReached, NO_SPEND } from '../../core/spend.js';
import { type Grant, type LeaseReport, WORKER_LOST } from '../../core/ticket.js';
import type { TaskRecord } from './record.js';
import { agentRoles } from './roles.js';
import type { Next, TaskRun } from './run.js';

const AGAIN = { step: 'implement' } as const;
const MAX_AVOIDED = 8;
const MAX_ATTEMPTS_IN_VIEW = 200;

/** One lease: wait for it, let the agent work, give it back, and decide what follows. */
export async function implement(run: TaskRun): Promise<Next> {
  const { record } = run;
  const cap = capReached(run.tally.spend, run.plan.budget);
  if (cap) {
    const problem = { code: 'budget_exhausted', message: `The budget is used up: ${cap}.` };
    return { step: 'escalate', resume: AGAIN, problem };
  }

  let sequel: Sequel;
  let report: LeaseReport | undefined;
  try {
    const grant = await waitForGrant(run);
    if (grant.policyVersion !== run.plan.policyVersion) {
      const { needs, budget } = run.plan;
      await run.replan();
      const stillFits = JSON.stringify([needs, budget]) === JSON.stringify([run.plan.needs, run.plan.budget]);
      if (!stillFits) return AGAIN;
    }
    if (run.task.repo !== undefined && !run.plan.repo) return run.repoRemoved(AGAIN);
    const ended = await runAgent(run, grant);
    sequel = account(run, ended);
    report = reportOf(grant, ended);
  } finally {
    record.slot.release(report);
  }

  if (sequel.kind === 'done') return { step: 'verify' };
  if (sequel.kind === 'escalate') return { step: 'escalate', resume: AGAIN, problem: sequel.problem };
  if (sequel.kind === 'back-off') {
    record.move('queued', 'implement', `its backoff to end at ${isoTime(Date.now() + sequel.delayMs)}`);
    await record.during(sleep(sequel.delayMs, { summary: `Back off for ${formatMs(sequel.delayMs)}, without a slot` }));
  }
  return AGAIN;
}

async function waitForGrant({ record, task, plan, only, avoid, dueAtMs }: TaskRun): Promise<Grant> {
  const needs = { ...plan.needs, only, avoid: avoid.length > 0 ? avoid.toSorted() : undefined };
  record.move('queued', 'implement', `a free slot on ${only ?? `an ${describeNeeds(needs)}`}`);
  const ticket = { task: task.id, needs, priority: record.view.priority, sinceMs: dueAtMs };
  const grant = await record.during(record.slot.acquire(ticket));
  const { agent, reason, policyVersion, serial } = grant;
  const data = { agent, reason, policyVersion, serial, waitedMs: Math.max(0, Date.now() - serial) };
  record.trail.note({ role: 'orchestrator', event: 'routed', message: `Routed to ${agent} by ${reason}.`, data });
  return grant;
}

interface Ended extends Omit<Stint, 'workerStopping'> {
  workerLost: boolean;
}

async function runAgent(run: TaskRun, grant: Grant): Promise<Ended> {
  const { record, task, plan, round, feedback, tally, unfinished } = run;
  const { generation, work, attempts } = record.view;
  const previous = attempts.at(-1) ?? null;
  const assignment = { task, generation, plan, grant, round, feedback, previous, tally, work, unfinished };
  const summary = `Implementer: ${grant.agent}${round > 1 ? `, round ${round}` : ''}`;
  const attemptsLeft = grant.oneAttempt || !plan.idempotent ? 1 : plan.retry.attempts - tally.failures;
  record.view.agent = grant.agent;
  record.move('running', 'implement', `${grant.agent} to finish`);
  try {
    const agent = agentRoles(record.pool, plan, grant, attemptsLeft, summary);
    const stint = await record.during(agent.implement(assignment));
    return { ...stint, workerLost: stint.workerStopping };
  } catch (error) {
    if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
    return afterFailure(record, assignment, error);
  }
}

/** Pieces together what happened under a lease whose activity gave no answer. */
function afterFailure(record: TaskRecord, { grant, previous }: Assignment, { cause }: ActivityFailure): Ended {
  const timedOut = cause instanceof TimeoutFailure;
  const reported = cause instanceof ApplicationFailure ? cause.details?.[0] : undefined;
  const last: unknown = timedOut ? cause.lastHeartbeatDetails : reported;
  const progress = isProgress(last) ? last : NO_PROGRESS;
  const workerLost = timedOut || (cause instanceof ApplicationFailure && cause.type === FAILURE.workerLost);
  if (timedOut && cause.timeoutType === 'SCHEDULE_TO_START') {
    record.trail.note({
      role: 'monitor',
      event: 'not-started',
      message: `No worker took the work for ${grant.agent}.`,
    });
    return { ...progress, running: null, result: null, workerLost };
  }

  const running = progress.running ?? beginAttempt(grant, progress.attempts.at(-1) ?? previous, Date.now());
  const error = workerLost
    ? { code: WORKER_LOST, message: `The worker of ${grant.agent} died or stopped answering.` }
    : { code: 'attempt_failed', message: rootMessageOf(cause) };
  const lost = lostAttempt(running, grant.agent, error, Date.now());
  return { ...progress, attempts: [...progress.attempts, lost], running, result: null, workerLost };
}

/** Enters a lease's attempts in the task's books, and returns what follows the last. */
function account(run: TaskRun, { attempts, running, work, result }: Ended): Sequel {
  const { view } = run.record;
  let sequel: Sequel = { kind: 'reroute' };
  for (const attempt of attempts) {
    sequel = sequelOf(attempt, run.tally, run.plan, run.task.id);
    run.tally = tallyWith(run.tally, attempt);
    showAttempt(run.record, attempt);
  }
  view.spend = run.tally.spend;
  view.work = work ?? view.work;
  if (work) run.unfinished = [];
  if (running) run.unfinished = [running.key, ...run.unfinished];

  const last = attempts.at(-1);
  if (last?.outcome === 'succeeded' && run.task.repo === undefined) view.result = result;
  if (last?.counted && last.error?.code !== WORKER_LOST) {
    run.avoid = [...run.avoid.filter((agent) => agent !== last.agent), last.agent].slice(-MAX_AVOIDED);
  }
  return sequel;
}

function reportOf(grant: Grant, { attempts, workerLost }: Ended): LeaseReport {
  const last = attempts.at(-1);
  return {
    agent: grant.agent,
    outcome: last?.outcome ?? (workerLost ? 'unavailable' : 'cancelled'),
    code: last?.error?.code ?? (workerLost ? WORKER_LOST : null),
    failures: attempts.filter(({ counted }) => counted).length,
    retryAfterMs: last?.retryAfterMs ?? null,
    lostWorker: workerLost ? grant.worker : null,
    spend: attempts.map(({ spend }) => spend).reduce(addSpend, NO_SPEND),
  };
}

function showAttempt({ view, trail }: TaskRecord, attempt: Attempt): void {
  if (view.attempts.some(({ key }) => key === attempt.key)) return;
  view.attempts = [...view.attempts, attempt].slice(-MAX_ATTEMPTS_IN_VIEW);
  view.spend = addSpend(view.spend, attempt.spend);
  trail.note({
    role: 'implementer',
    event: 'attempt',
    message: describeAttempt(attempt),
    data: { ...attempt, error: attempt.error && { code: attempt.error.code } },
  });
}

/** Temporal's own retries are invisible to the workflow. The worker reports each, so that it shows while the next runs. */
export function listenForAttempts(record: TaskRecord): void {
  setHandler(
    defineSignal<[unknown]>(SIGNAL.attempt),
    (message) => {
      const { claim } = record.slot;
      if (!isAttempt(message)) {
        record.trail.refuse(SIGNAL.attempt, { code: 'malformed_message', message: 'Only a worker sends this.' });
      } else if (claim && message.key.startsWith(`${claim.ticket.serial}-`)) {
        showAttempt(record, message);
      }
    },
    { description: 'Internal: a worker reports an attempt that it is about to retry.' },
  );
}
