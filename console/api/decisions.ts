import pMap from 'p-map';
import { z } from 'zod';
import type { Decided, Yard } from '../../client/index.js';
import {
  DECISION_KINDS,
  MAX_COMMENT_LENGTH,
  MAX_COMMENTS,
  MAX_NOTE_LENGTH,
  placeInInbox,
} from '../../core/review/decision.js';
import { name, object } from '../../core/schemas/common.js';
import { budget } from '../../core/schemas/policy.js';
import { label, taskId } from '../../core/schemas/task.js';
import { isOf } from '../../core/task/view.js';
import { InputError } from '../../core/util/errors.js';
import { problemOf } from '../errors.js';
import { cursor, flag, paging, type Route, route, whose } from './route.js';
import { decided, problem, taskSummary } from './shapes.js';

const fields = {
  decision: z.enum(DECISION_KINDS).exclude(['amend']),
  digest: z.string().min(1).max(64).describe('That of the gate, as it was shown to whoever decides.'),
  note: z
    .string()
    .max(MAX_NOTE_LENGTH)
    .optional()
    .describe('It is the answer to a question. Rework needs one, or comments.'),
  comments: z
    .array(
      object({
        path: z.string().min(1).max(MAX_COMMENT_LENGTH),
        line: z.int().min(1),
        text: z.string().min(1).max(MAX_COMMENT_LENGTH),
      }),
    )
    .max(MAX_COMMENTS)
    .optional()
    .describe('With rework: what to change at these lines.'),
  agent: name.optional().describe('With retry: the agent to use from here on.'),
  budget: budget.optional().describe('With retry: new caps.'),
};
const decisionSchema = object(fields);

function decide(
  yard: Yard,
  task: string,
  { decision, note = '', ...options }: z.output<typeof decisionSchema>,
): Promise<Decided> {
  return yard.task(task)[decision]({ ...options, note });
}

export const decisionRoutes: Route[] = [
  route({
    name: 'listGates',
    at: 'GET /gates',
    scope: 'read',
    summary: 'The tasks and changes that wait for a person: the riskiest first, and then the oldest',
    input: object({
      label: label.optional(),
      ...whose,
      mine: flag.describe("Leave out those at which this token's approval would not count."),
      ...paging,
    }),
    output: z.object({ tasks: z.array(taskSummary), total: z.number(), cursor }),
    serve: async ({ yard }, { label: one, limit, cursor: given = '', mine, ...filter }) => {
      const open = await yard.gates({ labels: one === undefined ? [] : [one], escalations: true });
      const obstacleAt = mine ? await yard.approvalObstacle() : undefined;
      const all = open.filter((task) => isOf(task, filter) && obstacleAt?.(task) === undefined);
      const after = Buffer.from(given, 'base64url').toString();
      if (given && !/^\d \d{4}-/.test(after))
        throw new InputError('invalid_cursor', 'cursor: must be one that an earlier page gave.');
      const rest = all.filter((task) => placeInInbox(task) > after);
      const last = rest.length > limit ? rest[limit - 1] : undefined;
      return {
        tasks: rest.slice(0, limit),
        total: all.length,
        cursor: last ? Buffer.from(placeInInbox(last)).toString('base64url') : null,
      };
    },
  }),
  route({
    name: 'decide',
    at: 'POST /tasks/{id}/decisions',
    scope: 'decide',
    summary: 'Answer the gate that the digest names',
    input: decisionSchema,
    output: decided,
    serve: ({ yard, subject }, decision) => decide(yard, subject, decision),
  }),
  route({
    name: 'tellTask',
    at: 'POST /tasks/{id}/notes',
    scope: 'decide',
    summary: 'Give a note to the agent of a task that is queued or running',
    input: object({ note: z.string().min(1).max(MAX_NOTE_LENGTH) }),
    output: z.object({ id: z.string(), confirmed: z.boolean() }),
    serve: ({ yard, subject }, note) => yard.task(subject).tell(note),
  }),
  route({
    name: 'decideMany',
    at: 'POST /decisions',
    scope: 'decide',
    summary: 'Answer several gates. Each stands or falls alone, by its own digest',
    input: object({
      decisions: z
        .array(object({ task: taskId, ...fields }))
        .min(1)
        .max(100),
    }),
    output: z.object({ results: z.array(z.union([decided, z.object({ id: z.string(), error: problem })])) }),
    serve: async ({ yard }, { decisions }) => ({
      results: await pMap(
        decisions,
        ({ task, ...decision }) =>
          decide(yard, task, decision).catch((error: unknown) => ({ id: task, error: problemOf(error) })),
        { concurrency: 4 },
      ),
    }),
  }),
];
