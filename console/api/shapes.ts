/** What the API answers with. A later release may add fields. */
import { z } from 'zod';
import type { Decided, Fleet, Problem, Spend, TaskDetails, TaskSummary, TrafficStatus } from '../../client/index.js';
import { DECISION_KINDS } from '../../core/review/decision.js';
import { PRIORITIES } from '../../core/routing/needs.js';
import { TASK_STATUSES } from '../../core/task/states.js';

/** Has a schema for each key of `T`. */
type Covering<T> = z.ZodObject<{ [Key in keyof Required<T>]: z.ZodType }>;

export const time: z.ZodType<string> = z.iso.datetime();
const [text, number, flag] = [z.string(), z.number(), z.boolean()];
const texts = z.array(text);
const part = (what: string): z.ZodType<unknown> => z.looseObject({}).nullable().describe(what);

export const problem: z.ZodType<Problem> = z.object({ code: text, message: text }).meta({ id: 'Problem' });

export const spend: z.ZodType<Spend> = z
  .object({ usd: number.nullable(), tokens: number.nullable(), timeMs: number })
  .meta({ id: 'Spend' });

const gateFields = {
  kind: z.enum(['approval', 'escalation']),
  number,
  digest: text.describe('A decision counts only if it names this.'),
  reason: text,
  risk: z.enum(['low', 'medium', 'high']),
  openedAt: time,
  asks: z.literal(true).optional().describe('An agent has asked something.'),
  target: text.optional(),
  approvals: texts.optional(),
};
const gate = z.object(gateFields).meta({ id: 'Gate' });

const summary = z.object({
  id: text,
  generation: number,
  title: text,
  type: text.nullable(),
  repo: text.nullable(),
  labels: texts,
  priority: z.enum(PRIORITIES),
  status: z.enum(TASK_STATUSES),
  stage: text,
  waitingFor: text.nullable(),
  heldUpBy: text.nullable(),
  agent: text.nullable(),
  gate: gate.nullable(),
  pullRequest: z.object({ number, url: text }).nullable(),
  error: problem.nullable(),
  spend,
  submittedBy: text.nullable(),
  submitter: text.optional().describe('The name that its client gave. Nothing vouches for it.'),
  submittedAt: time,
  scheduledAt: time.nullable(),
  updatedAt: time,
}) satisfies Covering<TaskSummary>;

export const taskSummary: z.ZodType<unknown> = summary.meta({ id: 'TaskSummary' });

export const auditFields: z.ZodRawShape = {
  seq: number,
  at: time,
  role: text,
  event: text,
  message: text,
  data: z.unknown().optional(),
};

const details = summary.extend({
  task: part('As it was submitted.'),
  plan: part('The rules that it runs under.'),
  result: z.unknown(),
  work: part('Its saved commit and the base of that.'),
  tested: part('The work that later tasks may build on.'),
  sentBack: text.nullable(),
  unfinished: texts,
  summary: text.nullable().describe("The agent's own account of the last round."),
  question: z.object({ text, options: texts }).nullable(),
  doing: text.nullable().describe('What its agent is doing now.'),
  attempts: z.array(
    z.object({ number, agent: text, outcome: text, error: problem.nullable(), startedAt: time, endedAt: time, spend }),
  ),
  evidence: part('The checks, findings and files that the digest covers.'),
  diagnosis: z.object({ summary: text, evidence: texts, remedy: text }).nullable(),
  refusals: z.array(z.object({ at: time, signal: text, code: text, message: text })),
  audit: z.array(z.object(auditFields)),
  change: part('Only a change has this.').optional(),
  link: text.nullable().describe("Its history in Temporal's Web UI."),
  partial: flag.describe('No worker answered, so only the fields of a summary are filled in.'),
}) satisfies Covering<TaskDetails>;

export const taskDetails: z.ZodType<object> = details.meta({ id: 'Task' });

export const decided: z.ZodType<Decided> = z
  .object({
    id: text,
    decision: z.enum(DECISION_KINDS),
    digest: text,
    confirmed: flag.describe(
      'False if no worker answered. The decision is then stored, and takes effect when one is up.',
    ),
    awaited: number.describe('How many more people have to approve.'),
  })
  .meta({ id: 'Decided' });

export const fleet: z.ZodType<object> = z.object({
  pool: text,
  policyVersion: number,
  trial: z.object({ version: number, share: number }).nullable(),
  epoch: text,
  runs: number,
  paused: flag,
  halted: text.nullable(),
  troubles: z.array(z.object({ owner: z.enum(['repository', 'machine']), subject: text, message: text, since: text })),
  agents: z.array(
    z.object({
      name: text,
      kind: text,
      capabilities: texts,
      capacity: number,
      weight: number,
      load: number,
      tasks: texts,
      state: text,
      worker: text.nullable(),
      machine: text.nullable(),
      drained: flag,
      breaker: z.enum(['closed', 'open', 'half-open']),
      breakerCause: text.nullable(),
      breakerUntil: time.nullable(),
      failing: number,
      quota: text.nullable(),
      restingUntil: time.nullable(),
    }),
  ),
  machines: z.array(
    z.object({
      name: text,
      state: z.enum(['ready', 'resting', 'drained', 'offline']),
      drained: flag,
      faults: texts,
      control: flag,
      agents: texts,
      repos: texts,
      checkSlots: number,
      release: text.nullable(),
      lastSeen: time.nullable(),
    }),
  ),
  queued: number,
  lanes: z.array(z.object({ queued: number, more: flag, waitingFor: text })),
  gates: z.array(z.object({ ...gateFields, task: text, title: text })),
  spentToday: spend,
  refusals: z.array(problem),
}) satisfies Covering<Fleet>;

const figures = z.object({
  requests: number,
  errors: number,
  share: number,
  p95Ms: number.nullable(),
  saturation: number.nullable(),
});

export const trafficStatus: z.ZodType<object> = z.object({
  name: text,
  change: text.nullable(),
  hosts: z.array(z.object({ host: text, generation: text.nullable(), drift: text.nullable(), error: text.nullable() })),
  backends: z.array(
    z.object({
      name: text,
      address: text,
      zone: text.nullable(),
      weight: number,
      intended: number,
      measured: figures.nullable(),
    }),
  ),
  seconds: number,
  gap: text.nullable(),
  samples: z.array(
    z.object({
      at: time,
      seconds: number,
      backends: z.record(text, figures),
      intended: z.record(text, number).optional(),
    }),
  ),
}) satisfies Covering<TrafficStatus>;

export const changeId: z.ZodType<{ id: string | null }> = z.object({
  id: text.nullable().describe('The change, which the routes for tasks take. Null if there is no difference.'),
});

export const accepted: z.ZodType<{ accepted: true }> = z.object({ accepted: z.literal(true) });
