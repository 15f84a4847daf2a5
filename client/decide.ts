import { randomUUID } from 'node:crypto';
import { ApplicationFailure, WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import { type Decision, type DecisionKind, gateRefusal, readDecision } from '../core/decision.js';
import { type Duration, isoTime } from '../core/duration.js';
import { InputError, type Problem, RefusedError } from '../core/errors.js';
import { entryOf } from '../core/json.js';
import { SIGNAL, UPDATE } from '../core/protocol.js';
import { readReschedule } from '../core/reschedule.js';
import { isFinal } from '../core/status.js';
import { suits } from '../core/ticket.js';
import type { TaskSummary } from '../core/view.js';
import { currentUser, type Session } from './session.js';
import { readDetails, readSummary, workflowOf } from './show.js';
import { startTask } from './submit.js';

export interface Decided {
  id: string;
  decision: DecisionKind;
  digest: string;
  /** False if no worker answered. The decision is then stored in Temporal, and takes effect when one is up. */
  confirmed: boolean;
}

/** Without a digest it answers the gate that is open now. An approval always has to name what it approves. */
export async function decide(
  session: Session,
  id: string,
  kind: DecisionKind,
  given: Partial<Decision>,
): Promise<Decided> {
  const task = await readSummary(session, id);
  const digest = given.digest ?? (kind === 'approve' ? undefined : (task.gate?.digest ?? 'none'));
  const checked = readDecision(kind, { ...given, digest, by: given.by ?? currentUser(), requestId: randomUUID() });
  if ('refusal' in checked) throw new InputError(checked.refusal.code, checked.refusal.message);
  const { decision } = checked;
  if (decision.agent !== undefined) await checkAgent(session, id, decision.agent);
  if (kind === 'retry' && task.status === 'dead-lettered') return revive(session, task, decision);
  if (isFinal(task.status) || (!task.gate && given.digest === undefined)) throw nothingToDecide(task);

  const confirmed = await tell(
    session,
    id,
    { update: UPDATE.decide, signal: kind },
    { ...decision, decision: kind },
    gateRefusal(decision, task.gate, []),
  );
  return { id, decision: kind, digest: decision.digest, confirmed };
}

export interface RescheduleOptions {
  /** A time with a zone, or `now`. Give this or `delay`. */
  scheduledAt?: string;
  delay?: Duration;
  by?: string;
}

export interface Rescheduled extends Pick<Decided, 'id' | 'confirmed'> {
  scheduledAt: string;
}

export async function reschedule(session: Session, id: string, options: RescheduleOptions): Promise<Rescheduled> {
  const wish = readReschedule({ ...options, by: options.by ?? currentUser() }, Date.now());
  if ('code' in wish) throw new InputError(wish.code, wish.message.replace(/ Send .*/, ''));
  const { status } = await readSummary(session, id);
  if (status !== 'scheduled' && status !== 'queued') {
    throw new RefusedError(
      'not_waiting',
      `Task ${id} is ${status}. Only one that is scheduled or queued can be rescheduled.`,
    );
  }
  // As a time, so that a delay counts from now even if no worker hears of it until later.
  const scheduledAt = isoTime(wish.atMs);
  const names = { update: UPDATE.reschedule, signal: SIGNAL.reschedule };
  return { id, scheduledAt, confirmed: await tell(session, id, names, { scheduledAt, by: wish.by }) };
}

/**
 * Sends a message as an update, which answers. If no worker does, it goes as a signal, which Temporal stores, unless
 * the task's memo already shows that it would be refused. Returns whether a worker confirmed it.
 */
async function tell(
  session: Session,
  id: string,
  names: { update: string; signal: string },
  message: object,
  foreseen?: Problem,
): Promise<boolean> {
  const workflow = workflowOf(session, id);
  try {
    const args: [unknown] = [message];
    if (await session.askWorker(() => workflow.executeUpdate(names.update, { args }))) return true;
    if (foreseen) throw new RefusedError(foreseen.code, foreseen.message);
    await workflow.signal(names.signal, message);
    return false;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) throw nothingToDecide(await readSummary(session, id));
    if (!(error instanceof WorkflowUpdateFailedError && error.cause instanceof ApplicationFailure)) throw error;
    throw new RefusedError(error.cause.type ?? 'refused', error.cause.message);
  }
}

function nothingToDecide({ id, status, pullRequest }: TaskSummary): RefusedError {
  const elsewhere = pullRequest && status === 'awaiting-approval' ? ` Decide in ${pullRequest.url}.` : '';
  const fix = isFinal(status) ? '' : `${elsewhere} To stop it: yardmaster cancel ${id}`;
  return new RefusedError('gate_closed', `Task ${id} is ${status}, and no gate is open.${fix}`);
}

async function checkAgent(session: Session, id: string, name: string): Promise<void> {
  const agents = (await session.policy())?.policy.agents ?? {};
  const { plan } = await readDetails(session, id);
  const suited = Object.entries(agents)
    .filter(([, rules]) => !plan || suits(rules, plan.needs))
    .map(([agent]) => agent);
  if (suited.includes(name)) return;
  const what = entryOf(agents, name) ? `${name} cannot take this task` : `the pool has no agent "${name}"`;
  throw new InputError('no_capable_agent', `agent: ${what}. These can take it: ${suited.join(', ') || 'none'}.`);
}

async function revive(session: Session, { id, generation }: TaskSummary, decision: Decision): Promise<Decided> {
  const { task } = await readDetails(session, id);
  const { by, note, agent, budget } = decision;
  const started =
    task &&
    (await startTask(session, { ...task, id }, { revival: { generation: generation + 1, by, note, agent, budget } }));
  if (!started)
    throw new RefusedError('still_closing', `Task ${id} is still closing, or has just been retried. Look again.`);
  return { id, decision: 'retry', digest: decision.digest, confirmed: true };
}
