import { randomUUID } from 'node:crypto';
import { ApplicationFailure, WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import { type Decision, type DecisionKind, gateRefusal, readDecision } from '../core/decision.js';
import { InputError, RefusedError } from '../core/errors.js';
import { entryOf } from '../core/json.js';
import { UPDATE } from '../core/protocol.js';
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

  const workflow = workflowOf(session, id);
  const receipt = { id, decision: kind, digest: decision.digest };
  try {
    const args: [unknown] = [{ ...decision, decision: kind }];
    if (await session.askWorker(() => workflow.executeUpdate(UPDATE.decide, { args })))
      return { ...receipt, confirmed: true };
    const refusal = gateRefusal(decision, task.gate, []);
    if (refusal) throw new RefusedError(refusal.code, refusal.message);
    await workflow.signal(kind, decision);
    return { ...receipt, confirmed: false };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) throw nothingToDecide(await readSummary(session, id));
    if (!(error instanceof WorkflowUpdateFailedError && error.cause instanceof ApplicationFailure)) throw error;
    throw new RefusedError(error.cause.type ?? 'refused', error.cause.message);
  }
}

function nothingToDecide({ id, status }: TaskSummary): RefusedError {
  const fix = isFinal(status) ? '' : ` To stop it: yardmaster cancel ${id}`;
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
