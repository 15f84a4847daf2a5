import { defineSignal, setHandler } from '@temporalio/workflow';
import {
  isAlertNotice,
  isClaim,
  isGateNotice,
  isOrder,
  isRelease,
  isTroubleNotice,
  isWorkerReport,
  isWorkerStopping,
} from '../../core/protocol/message-checks.js';
import { SIGNAL } from '../../core/protocol/messages.js';
import { TASK_ID } from '../../core/protocol/names.js';
import { DECISION_KINDS, type DecisionKind, describeValue, readDecision } from '../../core/review/decision.js';
import type { PoolEvent } from '../../core/routing/reducer.js';
import type { Problem } from '../../core/util/errors.js';
import { field, isRecord } from '../../core/util/json.js';
import { DECISION_MEANING } from '../shared/gate.js';
import type { Trail } from '../shared/trail.js';
import { idFor } from '../task/child.js';
import type { Command, CommandQueue } from './commands.js';

const MAX_SUBMIT_LENGTH = 8000;

/** Sets the orchestrator's signal handlers. Each checks its message, never throws, and never waits. */
export function listen(
  onEvent: (event: PoolEvent) => void,
  commands: CommandQueue,
  trail: Trail,
  onWake: () => void,
): void {
  const onCommand = (name: string, description: string, read: (message: unknown) => Command | Problem): void => {
    const handler = (message: unknown): void => {
      const command = read(message);
      if ('kind' in command) commands.add(command);
      else trail.refuse(name, command);
    };
    setHandler(defineSignal<[unknown]>(name), handler, { description });
  };
  const readers = new Map<unknown, (message: unknown) => void>();
  const on = <T>(name: string, description: string, is: (m: unknown) => m is T, toEvent: (m: T) => PoolEvent): void => {
    const handler = (message: unknown): void => {
      if (is(message)) onEvent(toEvent(message));
      else trail.refuse(name, { code: 'malformed_message', message: `That is not its form. ${description}` });
    };
    readers.set(name, handler);
    setHandler(defineSignal<[unknown]>(name), handler, { description });
  };
  const readPost = (messages: unknown): void => {
    for (const message of Array.isArray(messages) ? messages : [null]) {
      const read = readers.get(field(message, 'signal'));
      if (read) read(field(message, 'message'));
      else trail.refuse(SIGNAL.post, { code: 'malformed_message', message: 'Only a worker sends this.' });
    }
  };

  onCommand(SIGNAL.submit, 'Start a task. Send { "repo": "NAME", "prompt": "…" }.', readSubmission);
  for (const kind of DECISION_KINDS.filter((one) => one !== 'amend')) {
    const description = `${DECISION_MEANING[kind]}. Send { "task": "ID", "digest": "d…", "by": "your name", "note": "…" }.`;
    onCommand(kind, description, (message) => readForward(kind, message));
  }
  const orders =
    'Send { "action": "pause", "resume", "drain", "end-rest" or "rebuild", "agent" or "machine": "NAME" (optional), "by": "your name" }.';
  onCommand(SIGNAL.order, orders, (order) =>
    isOrder(order)
      ? { kind: 'order', order }
      : { code: 'malformed_message', message: `That is not its form. ${orders}` },
  );
  setHandler(defineSignal(SIGNAL.wake), onWake, {
    description: 'Internal: the ledger has a new version of the policy.',
  });
  on(SIGNAL.alert, 'Internal: a change has something to report.', isAlertNotice, (alert) => ({ kind: 'alert', alert }));
  on(SIGNAL.claim, 'Internal: a task asks for a slot.', isClaim, (claim) => ({ kind: 'claim', claim }));
  on(SIGNAL.release, 'Internal: a task gives its slot back.', isRelease, (release) => ({ kind: 'release', release }));
  on(SIGNAL.gate, 'Internal: a gate opened or closed.', isGateNotice, (notice) => ({ ...notice, kind: 'gate' }));
  on(SIGNAL.trouble, 'Internal: a repository or a machine has failed, or works again.', isTroubleNotice, (notice) => ({
    kind: 'trouble',
    notice,
  }));
  on(SIGNAL.machine, 'Internal: a worker says what it serves.', isWorkerReport, (report) => ({
    kind: 'machine',
    report,
  }));
  const stopping = 'Internal: a worker is stopping.';
  on(SIGNAL.workerStopping, stopping, isWorkerStopping, ({ worker }) => ({ kind: 'worker-gone', worker }));
  setHandler(defineSignal<[unknown]>(SIGNAL.post), readPost, { description: 'Internal: several of these at once.' });
  trail.refuseUnknownSignals();
}

/** The Planner checks the fields, in the task's own workflow. */
function readSubmission(input: unknown): Command | Problem {
  if (!isRecord(input)) {
    return {
      code: 'invalid_task',
      message: `The task is ${describeValue(input)}. Send { "repo": "NAME", "prompt": "…" }.`,
    };
  }
  if (JSON.stringify(input).length > MAX_SUBMIT_LENGTH) {
    const message = `This signal takes up to ${MAX_SUBMIT_LENGTH} characters. Use yardmaster submit for a larger task.`;
    return { code: 'task_too_large', message };
  }
  return { kind: 'start', task: idFor(input), input };
}

function readForward(signal: DecisionKind, message: unknown): Command | Problem {
  const checked = readDecision(signal, message);
  if ('refusal' in checked) return checked.refusal;
  const task = isRecord(message) ? message.task : undefined;
  if (typeof task === 'string' && TASK_ID.test(task))
    return { kind: 'forward', task, signal, message: checked.decision };
  return {
    code: 'malformed_decision',
    message: 'Sent to the orchestrator, a decision needs "task": the id of the task.',
  };
}
