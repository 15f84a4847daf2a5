import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { subjectOf } from '../../core/protocol/names.js';
import { duration, object } from '../../core/schemas/common.js';
import { label, taskSchema } from '../../core/schemas/task.js';
import { TASK_STATUSES } from '../../core/task/states.js';
import { attemptsOf } from '../../core/task/view.js';
import { isoTime } from '../../core/util/duration.js';
import { RefusedError } from '../../core/util/errors.js';
import { retryWhileBusy } from '../../ledger/database.js';
import { appendEntries } from '../../ledger/tables/entries.js';
import { cursor, flag, paging, type Route, route, wholeNumber, whose } from './route.js';
import { accepted, decided, taskDetails, taskSummary, time } from './shapes.js';

const path = z
  .string()
  .regex(/^[^\0]{1,4096}$/)
  .optional();

export const taskRoutes: Route[] = [
  route({
    name: 'listTasks',
    at: 'GET /tasks',
    scope: 'read',
    summary: 'List tasks, the open ones first; or changes',
    input: object({
      status: z.enum(TASK_STATUSES).optional(),
      label: label.optional(),
      changes: flag,
      ...whose,
      ...paging,
    }),
    output: z.object({ tasks: z.array(taskSummary), cursor }),
    serve: ({ yard }, { label: one, ...options }) => yard.list({ ...options, labels: one === undefined ? [] : [one] }),
  }),
  route({
    name: 'submitTasks',
    at: 'POST /tasks',
    scope: 'submit',
    summary: 'Submit tasks. All are checked first, and the same id and content again changes nothing',
    input: object({ tasks: z.array(taskSchema).min(1).max(100) }),
    output: z.object({ tasks: z.array(taskSummary) }),
    serve: async ({ yard }, { tasks }) => ({ tasks: await yard.submitAll(tasks) }),
  }),
  route({
    name: 'showTask',
    at: 'GET /tasks/{id}',
    scope: 'read',
    summary: 'Everything about a task or a change',
    output: taskDetails,
    serve: ({ yard, subject }) => yard.task(subject).show(),
  }),
  route({
    name: 'diffTask',
    at: 'GET /tasks/{id}/diff',
    scope: 'read',
    summary: 'Its work as a patch',
    input: object({
      digest: z.string().optional().describe('Refuse unless it is the work of this gate.'),
      sinceApproval: flag,
      sinceRound: flag.describe('Only what differs from the work that a person last approved or sent back.'),
      path: path.describe('Only this file.'),
      oldPath: path.describe('Its name before, if it was renamed.'),
      context: wholeNumber(0, 1e6).optional().describe('Unchanged lines around each change; 3 by default.'),
    }),
    output: z.object({ diff: z.string() }),
    serve: async ({ yard, subject }, { path: name, oldPath, ...options }) => ({
      diff: await yard.task(subject).diff({ ...options, paths: [name, oldPath].filter((one) => one !== undefined) }),
    }),
  }),
  route({
    name: 'readLog',
    at: 'GET /tasks/{id}/log',
    scope: 'read',
    summary: "A piece of an attempt's output. Ask again from its offset for what follows",
    input: object({
      attempt: wholeNumber(1, 1e6).optional().describe('By default, the latest.'),
      offset: wholeNumber(0, 2 ** 40).default(0),
      events: flag.describe('Its transcript instead, with an event in JSON on each line.'),
    }),
    output: z.object({ text: z.string(), offset: z.number(), more: z.boolean() }),
    serve: async ({ yard, subject }, { attempt, offset, events }) => {
      const task = yard.task(subject);
      return task.log(attempt ?? attemptsOf(await task.show()).at(-1)?.number ?? 1, offset, { events });
    },
  }),
  route({
    name: 'readTranscript',
    at: 'GET /tasks/{id}/transcript',
    scope: 'read',
    summary: 'What its agents said and did',
    input: object({ attempt: wholeNumber(1, 1e6).optional().describe('By default, all of them.') }),
    output: z.object({ events: z.array(z.looseObject({ attempt: z.number(), agent: z.string(), kind: z.string() })) }),
    serve: async ({ yard, subject }, options) => {
      const events = [];
      for await (const event of yard.task(subject).transcript(options)) events.push({ ...event });
      return { events };
    },
  }),
  route({
    name: 'explainTask',
    at: 'GET /tasks/{id}/why',
    scope: 'read',
    summary: 'Why it waits, and why it got its agents',
    output: z.object({ id: z.string(), status: z.enum(TASK_STATUSES), lines: z.array(z.string()) }),
    serve: ({ yard, subject }) => yard.task(subject).why(),
  }),
  route({
    name: 'cancelTask',
    at: 'POST /tasks/{id}/cancel',
    scope: 'operate',
    summary: 'Stop a task, or undo a change',
    output: accepted,
    serve: async ({ yard, subject, ledger, bearer: { id, name, signs } }) => {
      await yard.task(subject).cancel();
      // Temporal does not tell a workflow who cancelled it, and the task is told only a name. This entry has the token.
      const chain = { subject: subjectOf(subject), chain: `${ledger.pool}@cancel/${randomUUID()}` };
      const note = {
        role: 'person',
        event: 'cancel',
        message: `${name} cancelled it.`,
        data: { by: name, verified: signs, token: id },
      } as const;
      await retryWhileBusy(() => appendEntries(ledger, chain, [{ seq: 1, at: isoTime(Date.now()), ...note }]));
      return { accepted: true as const };
    },
  }),
  route({
    name: 'restartTask',
    at: 'POST /tasks/{id}/restart',
    scope: 'decide',
    summary: 'Start the next generation of a dead-lettered task',
    output: decided,
    serve: async ({ yard, subject }) => {
      const { status } = await yard.task(subject).show();
      if (status === 'dead-lettered') return yard.task(subject).retry();
      throw new RefusedError('not_dead_lettered', `Task ${subject} is ${status}, and not dead-lettered.`);
    },
  }),
  route({
    name: 'rescheduleTask',
    at: 'POST /tasks/{id}/reschedule',
    scope: 'operate',
    summary: 'Move the start of a task that waits',
    input: object({
      scheduledAt: z.string().optional().describe('A time with a zone, or "now".'),
      delay: duration.optional(),
    }),
    output: z.object({ id: z.string(), scheduledAt: time, confirmed: z.boolean() }),
    serve: ({ yard, subject }, options) => yard.task(subject).reschedule(options),
  }),
];
