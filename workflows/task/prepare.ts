/** What comes before the first lease: the wait for the start, and the Domain Specialist's say. */
import { executeChild, isCancellation, TemporalFailure } from '@temporalio/workflow';
import type { Revival } from '../../core/assignment.js';
import { rootMessageOf } from '../../core/errors.js';
import { derivedId } from '../../core/names.js';
import { addSpend } from '../../core/spend.js';
import type { TaskView } from '../../core/view.js';
import { childTask } from './admit.js';
import { interruptible } from './interrupt.js';
import { control } from './roles.js';
import type { Next, TaskRun } from './run.js';
import { deadlineAlarm, missDeadline, waitUntilDue } from './timetable.js';

const AGAIN = { step: 'prepare' } as const;

const QUESTION = [
  'You advise on the task under Input, which another agent is about to do. Do not do it yourself.',
  'Answer with one JSON object: { "context": "what that agent should know", "criteria": ["what has to hold"] }.',
  'If the task should not be done as it stands, answer { "refuse": "why" }.',
].join(' ');

export async function prepare(run: TaskRun): Promise<Next> {
  const due = await waitUntilDue(run, AGAIN);
  if ('step' in due) return due;
  const { record, task, plan } = run;
  // A person's note asks for new work.
  const reusable = plan.cache !== null && run.notes.length === 0;
  const cached = reusable ? await control('Domain Specialist: look for a result').recallResult({ task, plan }) : null;
  if (cached) {
    record.view.result = cached.result;
    const data = { task: cached.task, at: cached.at };
    record.trail.note({
      role: 'specialist',
      event: 'reused',
      message: `Reuses the result of ${cached.task}, from ${cached.at}.`,
      data,
    });
    return { step: 'verify' };
  }
  return plan.consult === null || run.advice ? { step: 'implement' } : consult(run, plan.consult);
}

/** The consultation is a job like any other: it has a lease, retries, a log, and an escalation of its own. */
async function consult(run: TaskRun, agent: string): Promise<Next> {
  const { record, task } = run;
  const { view, trail } = record;
  const number = ++run.consultations;
  const id = derivedId(task.id, `consult${view.generation > 1 || number > 1 ? `.${view.generation}.${number}` : ''}`);
  const input = { id, title: `Advise on ${task.id}`, prompt: QUESTION, payload: { task }, priority: view.priority };
  const directions: Revival = { generation: 1, by: 'the Domain Specialist', agent };
  const failed = (why: string): Next => ({
    step: 'escalate',
    resume: AGAIN,
    problem: { code: 'consult_failed', message: `${id}: ${why}` },
  });

  record.move('queued', 'plan', `the advice of ${agent}, in task ${id}`);
  let answer: TaskView;
  try {
    const options = {
      ...childTask(record.pool, id, input),
      args: [input, directions] as [unknown, unknown],
      // A request to cancel is lost if this workflow ends in the same breath, as it does when it is dropped.
      parentClosePolicy: 'REQUEST_CANCEL' as const,
      cancellationType: 'TRY_CANCEL' as const,
    };
    const ask = (): Promise<TaskView> =>
      executeChild<(input: unknown, directions: unknown) => Promise<TaskView>>('task', options);
    const { value } = await record.during(interruptible(ask, { alarms: [deadlineAlarm(run)], when: () => undefined }));
    if (!value) return missDeadline(run, AGAIN);
    answer = value;
    run.waitingSinceMs = Date.now();
  } catch (error) {
    if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
    return failed(rootMessageOf(error));
  }
  run.tally.spend = view.spend = addSpend(view.spend, answer.spend);
  if (answer.status !== 'succeeded') return failed(`it ended as ${answer.status}.`);

  const advice = await control('Domain Specialist: read the advice').readAdvice(answer.result);
  if ('code' in advice) return failed(advice.message);
  trail.note({
    role: 'specialist',
    event: 'consulted',
    message: `${agent} ${advice.refuse === undefined ? 'advised' : 'objected'}.`,
    data: { task: id, ...advice },
  });
  run.advice = advice;
  if (advice.refuse === undefined) return { step: 'implement' };
  // A person who retries overrules the objection.
  return {
    step: 'escalate',
    resume: { step: 'implement' },
    problem: { code: 'specialist_refused', message: `${agent} objects: ${advice.refuse}` },
  };
}
