import { ActivityFailure, isCancellation, patched } from '@temporalio/workflow';
import { findingsIn, problemIn } from '../../../core/task/account.js';
import { type Grant, type LeaseReport, type SlotRequest, traitsOf } from '../../../core/routing/slot-request.js';
import type { LeaseResult } from '../../../core/task/assignment.js';
import type { AfterAttempt, Attempt } from '../../../core/task/attempt.js';
import { leaseReportOf } from '../../../core/task/lease-report.js';
import { describeNeeds } from '../../../core/task/plan.js';
import { capReached } from '../../../core/task/spend.js';
import type { TaskView } from '../../../core/task/view.js';
import { formatMs, isoTime, toMs } from '../../../core/util/duration.js';
import { clause } from '../../../core/util/text.js';
import { control } from '../../shared/control.js';
import { interruptible, type Raced } from '../../shared/interrupt.js';
import { awaitPredecessors } from '../dependencies/predecessors.js';
import { afterFailure, afterInterruption, type Ended } from '../lease/attempts.js';
import { attend } from '../lease/attend.js';
import { AGAIN, escalation, isEnding, type Next, repoRemoved } from '../next.js';
import type { RunWith } from '../run.js';

/** One lease: wait for it, let the agent work, give it back, and decide what follows. */
export async function implement(run: Queueing & RunWith<'rounds'>): Promise<Next> {
  const { task, state, plan, attempts, timetable, dependencies } = run;
  const detour = await awaitPredecessors(run);
  if (detour) return detour;
  const due = await timetable.waitUntilDue();
  if ('to' in due) return due;
  if (dependencies.moved.length > 0) return AGAIN;
  const cap = capReached(attempts.totals.spend, plan.now.budget);
  if (cap) return escalation('budget_exhausted', `The budget is used up: ${cap}.`);

  let report: LeaseReport | undefined;
  let after: AfterAttempt;
  let pastDeadline: boolean;
  try {
    const { value: grant, cause } = await waitForGrant(run, due.closesAtMs);
    if (cause === 'deadline') return timetable.missDeadline();
    if (cause === 'stale') {
      const message = `No agent took it within its maxWait of ${task.maxWait}.`;
      return { to: 'expired', error: { code: 'max_wait', message } };
    }
    if (cause === 'moved') await plan.refresh();
    if (!grant || cause || !(await stillHolds(run, grant, due.closesAtMs))) return AGAIN;
    if (task.repo !== undefined && !plan.now.repo) return repoRemoved(task);
    if (!plan.now.idempotent && patched('restore') && (await mayHaveRunUnrecorded(state.view)))
      return escalation(
        'outcome_unknown',
        'The task is not idempotent, and may have run after the backup that was restored.',
      );

    const ended = await runAgent(run, grant, due.closesAtMs);
    const before = attempts.totals;
    after = attempts.account(ended);
    report = leaseReportOf(grant, ended.attempts, {
      before,
      after,
      workerLost: ended.workerLost,
      budget: plan.now.budget,
    });
    if (ended.released) state.slot.forget();
    pastDeadline = ended.cause === 'deadline';
  } finally {
    await state.slot.release(report);
  }

  if (after.kind === 'done') return afterAccount(run);
  const missed = pastDeadline ? timetable.missDeadline() : AGAIN;
  if (isEnding(missed)) return missed;
  if (after.kind === 'escalate') return { to: 'escalated', problem: after.problem };
  if (after.kind === 'await-repository' && !pastDeadline) return { to: 'again', trouble: after.problem };
  if (after.kind !== 'back-off' || pastDeadline) return missed;
  const untilMs = Date.now() + after.delayMs;
  state.enter('queued', `its backoff to end at ${isoTime(untilMs)}${lastSetback(state.view)}`);
  return timetable.waitUntil(untilMs, `Back off for ${formatMs(after.delayMs)}, without a slot`);
}

/** Once a person has been asked, their retry counts. */
async function mayHaveRunUnrecorded({ submittedAt, scheduledAt, audit }: TaskView): Promise<boolean> {
  const restoredAt = await control('Ledger').lastRestore();
  const askedAt = audit.findLast(({ event }) => event === 'escalated')?.at;
  return restoredAt !== null && [submittedAt, scheduledAt, askedAt].every((at) => !at || at < restoredAt);
}

function afterAccount({ state: { view, unheard }, rounds, attempts }: RunWith<'rounds' | 'attempts'>): Next {
  const { account, agent } = view.attempts.at(-1) ?? {};
  if (account?.declined && attempts.climb(`${agent} declined it`)) {
    rounds.begin([
      { rule: 'declined', effect: 'rework', message: `Another agent declined this: ${account.summary ?? ''}` },
    ]);
    return AGAIN;
  }
  rounds.hold(findingsIn(account));
  // A note that came meanwhile may be the answer.
  if (unheard.length > 0) return AGAIN;
  const problem = problemIn(account);
  view.question = account?.question ?? null;
  return problem ? { to: 'escalated', problem } : { to: 'testing' };
}

/** A task can wait all night for an agent that does not work, and `list` and `wait` show only this text. */
function lastSetback({ attempts }: TaskView): string {
  const { agent, counted, error, owner } = attempts.at(-1) ?? {};
  const isAgents = !counted && (owner === 'agent' || owner === 'provider' || owner === 'machine');
  return isAgents && error ? `, as ${agent} could not do it: ${clause(error.message, 200)}` : '';
}

type Queueing = RunWith<'checkout' | 'plan' | 'attempts' | 'timetable' | 'dependencies'>;

function requestOf({ task, state, checkout, attempts, ...run }: Queueing): Omit<SlotRequest, 'serial' | 'run'> {
  const { needs, policyVersion, deadline, idempotent } = run.plan.now;
  const { dueAtMs = state.orderMs } = run.timetable;
  return {
    task: task.id,
    needs: {
      ...needs,
      repo: task.repo ?? checkout?.repo,
      only: attempts.only,
      tier: attempts.tier,
      avoid: attempts.avoided.length > 0 ? attempts.avoided.toSorted() : undefined,
      ...(checkout && { worktree: true, never: checkout.never }),
    },
    priority: state.view.priority,
    prefers: state.view.attempts.at(-1)?.agent,
    sinceMs: dueAtMs,
    orderMs: dueAtMs === state.orderMs ? undefined : state.orderMs,
    policyVersion,
    deadlineMs: deadline === null ? undefined : Math.max(0, Date.parse(deadline)),
    ...traitsOf(task, state.view.priority, idempotent),
  };
}

/** `moved` means that the window has closed, or the task was rescheduled or recalled, so that it has to ask anew. */
function waitForGrant(run: Queueing, closesAtMs: number | null): Promise<Raced<Grant, 'deadline' | 'stale' | 'moved'>> {
  const { task, state, attempts, timetable, dependencies } = run;
  const { reschedules, recalls, view } = state;
  const request = requestOf(run);
  const maxWait = view.attempts.length > 0 ? undefined : task.maxWait;
  const staleAtMs = maxWait === undefined ? null : Math.ceil(timetable.waitingSinceMs + toMs(maxWait));
  const hasMoved = (): boolean =>
    state.reschedules !== reschedules || state.recalls !== recalls || dependencies.moved.length > 0;
  state.enter('queued', `its turn on ${attempts.only ?? `an ${describeNeeds(request.needs)}`}${lastSetback(view)}`);
  return state.saveAndWait(
    interruptible<Grant, 'deadline' | 'stale' | 'moved'>(() => state.slot.acquire(request), {
      alarms: [
        timetable.deadline,
        { atMs: staleAtMs, cause: 'stale', summary: `Expire after ${maxWait}` },
        { atMs: closesAtMs, cause: 'moved', summary: 'The start window closes' },
      ],
      when: () => (hasMoved() ? 'moved' : undefined),
    }),
  );
}

/** The window and the policy are checked again at the grant. */
async function stillHolds({ state, plan }: RunWith<'plan'>, grant: Grant, closesAtMs: number | null): Promise<boolean> {
  const terms = (): string => JSON.stringify([plan.now.needs, plan.now.budget, plan.now.windows]);
  const asked = terms();
  if (grant.policyVersion !== plan.now.policyVersion) await plan.refresh();
  if (terms() !== asked || Date.now() >= (closesAtMs ?? Infinity)) return false;
  const { agent, reason, policyVersion, serial, grantedAtMs } = grant;
  const data = { agent, reason, policyVersion, serial, grantedAtMs, waitedMs: Math.max(0, grantedAtMs - serial) };
  state.trail.note('orchestrator', 'routed', `Routed to ${agent} by ${reason}.`, data);
  return true;
}

type Stop = 'deadline' | 'preempted' | 'told';

async function runAgent(
  { task, state, checkout, timetable, dependencies, ...run }: Queueing & RunWith<'rounds'>,
  grant: Grant,
  startByMs: number | null,
): Promise<Ended & { cause?: Stop }> {
  run.rounds.reply(state.unheard.splice(0));
  const [plan, { totals }, { number: round, feedback, comments, replies }] = [
    run.plan.advised,
    run.attempts,
    run.rounds,
  ];
  const { generation, work, unfinished, attempts, summary } = state.view;
  const earlier = {
    work,
    unfinished,
    foundation: dependencies.base,
    previous: attempts.at(-1) ?? null,
    tally: totals,
    summary,
    comments,
    replies,
  };
  const assignment = { task, generation, plan, grant, round, feedback, startByMs, reading: checkout, ...earlier };
  state.view.agent = grant.agent;
  state.enter('implementing', `${grant.agent} to finish`);
  try {
    const { value: result, cause } = await state.saveAndWait(
      interruptible<LeaseResult, Stop>(() => attend(state.pool, assignment), {
        alarms: [timetable.deadline],
        when: () =>
          state.slot.preemptedBy !== undefined ? 'preempted' : state.unheard.length > 0 ? 'told' : undefined,
      }),
    );
    if (!result) return { ...afterInterruption(state, assignment), cause };
    const why = {
      deadline: 'It was stopped at its deadline.',
      preempted: `It gave its slot to ${state.slot.preemptedBy}.`,
      told: 'It was stopped, to go on with a note.',
    };
    const explained = (attempt: Attempt): Attempt =>
      cause && attempt.outcome === 'cancelled' ? { ...attempt, error: { code: cause, message: why[cause] } } : attempt;
    return { ...result, attempts: result.attempts.map(explained), workerLost: result.workerStopping, cause };
  } catch (error) {
    if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
    return afterFailure(state, assignment, error);
  }
}
