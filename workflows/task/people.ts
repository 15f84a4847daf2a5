/** The two stages at which a task waits for a person. */
import type { Decision, Gate } from '../../core/decision.js';
import { isoTime, toMs } from '../../core/duration.js';
import type { Problem } from '../../core/errors.js';
import { riskOf } from '../../core/evidence.js';
import { SIGNAL } from '../../core/protocol.js';
import { clip, listSome } from '../../core/text.js';
import { control } from './roles.js';
import type { Next, Resumable, TaskRun } from './run.js';

export async function askForApproval(run: TaskRun, reason: string): Promise<Next> {
  const { view } = run.record;
  if (!view.evidence) return { step: 'verify' };
  const { digest, findings } = view.evidence;
  run.record.move('awaiting-approval', 'gate', 'a person to approve, reject or ask for rework');
  const question = { kind: 'approval', digest, reason, risk: riskOf(findings) } as const;
  const decision = await ask(run, question, undefined, () => run.lineage.moved.length > 0);
  // The findings of earlier rounds are answered, and a conflict at delivery gets rework rounds of its own.
  if (decision) Object.assign(run, { findings: [], reworks: 0, conflict: null });
  if (decision?.kind === 'approve') run.approved = view.work;
  if (decision) return follow(run, decision, { step: 'deliver' });

  const message = `Closed unanswered, as the work stands on ${listSome(run.lineage.moved)}, which has changed.`;
  run.record.trail.note({ role: 'gate', event: 'withdrawn', message, data: { digest } });
  run.record.move('running', 'gate', 'its next stage');
  return { step: 'implement' };
}

export async function escalate(
  run: TaskRun,
  { cause, ...problem }: Problem & { cause?: string },
  resume: Resumable,
): Promise<Next> {
  const { record, task, nextGate: gate } = run;
  const { view, trail } = record;
  if (run.reading) {
    // The task that asked knows what to do without an answer, and it is the one to trouble a person.
    view.error = problem;
    return { step: 'end', status: 'rejected' };
  }
  await run.replan();
  const facts = { task: task.id, stage: view.stage, problem, attempts: view.attempts };
  const { digest, ...diagnosis } = await control('Researcher: explain').research({ ...facts, gate, work: view.work });
  Object.assign(view, { error: problem, diagnosis });
  const data = { code: problem.code, remedy: diagnosis.remedy };
  trail.note({ role: 'researcher', event: 'escalated', message: diagnosis.summary, data });

  record.move('escalated', view.stage, 'a person to retry or reject');
  const question = { kind: 'escalation', digest, reason: diagnosis.summary, risk: 'high', cause } as const;
  return follow(run, await ask(run, question, toMs(run.plan.escalation.timeout)), resume);
}

async function ask(
  { record }: TaskRun,
  question: Omit<Gate, 'number' | 'openedAt'>,
  timeoutMs?: number,
  isMoot?: () => boolean,
): Promise<Decision | undefined> {
  const { view, trail, courier } = record;
  const gate = { ...question, number: record.gate.nextNumber, openedAt: isoTime(Date.now()) };
  view.gate = gate;
  const data = { kind: gate.kind, number: gate.number, digest: gate.digest, risk: gate.risk };
  trail.note({ role: 'gate', event: 'opened', message: `Gate ${gate.number}: ${gate.reason}`, data });
  const notice = { ...gate, reason: clip(gate.reason, 400), task: view.id, title: view.title };
  courier.send(SIGNAL.gate, { task: view.id, gate: notice });
  try {
    return timeoutMs === 0 ? undefined : await record.during(record.gate.ask(gate, timeoutMs, isMoot));
  } finally {
    view.gate = null;
    courier.send(SIGNAL.gate, { task: view.id, gate: null });
  }
}

async function follow(run: TaskRun, decision: Decision | undefined, onward: Resumable): Promise<Next> {
  const { record } = run;
  if (!decision) return { step: 'end', status: 'dead-lettered' };
  if (decision.kind === 'reject') {
    const why = decision.note === undefined ? '.' : `: ${decision.note}`;
    record.view.error = { code: 'rejected', message: `Rejected by ${decision.by}${why}` };
    return { step: 'end', status: 'rejected' };
  }
  record.move('running', record.view.stage, 'its next stage');
  if (decision.kind === 'approve') return onward;

  run.takeDirections(decision);
  await run.replan();
  if (decision.kind === 'retry') return onward;
  if (run.brokenBase) run.brokenBase = 'own';
  run.beginRound();
  return { step: 'implement' };
}
