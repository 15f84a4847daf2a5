import { z } from 'zod';
import { admissionFault } from '../../core/admission.js';
import type { AdmittedTask, Revival } from '../../core/assignment.js';
import { commonOpening } from '../../core/calendar.js';
import { MAX_NOTE_LENGTH } from '../../core/decision.js';
import { contentHash } from '../../core/digest.js';
import { isoTime } from '../../core/duration.js';
import type { Problem } from '../../core/errors.js';
import { TASK_ID } from '../../core/names.js';
import { type Plan, planFor } from '../../core/plan.js';
import type { PolicyProposal } from '../../core/protocol.js';
import { describeFault, type Fault, name, object, parseWith } from '../../core/schemas/common.js';
import { budget, policySchema, repoRules } from '../../core/schemas/policy.js';
import { parseTask } from '../../core/schemas/task.js';
import { asTerminated, bareView, initialSummary, type TaskView } from '../../core/view.js';
import type { Opening } from '../../core/window.js';
import type { Ledger } from '../../ledger/database.js';
import { addPolicy, currentPolicy, type PolicyRecord } from '../../ledger/policies.js';
import { claimTask, readTask } from '../../ledger/tasks.js';
import { linkPredecessors } from './sequencer.js';

export interface Application {
  id: string;
  input: unknown;
  revival: unknown;
  submittedAtMs: number;
  claimant: string;
}

export type Admission =
  | { kind: 'refused'; problem: Problem }
  | { kind: 'known'; view: TaskView; conflict: Problem | null }
  | { kind: 'admitted'; view: TaskView; task: AdmittedTask; plan: Plan; revived: Revival | null };

export interface Planner {
  /** Validates a task, claims its id, and fixes the rules under which it runs. */
  admit(application: Application): Promise<Admission>;
  /** Null while the policy is still the version that the task knows. */
  replan(known: { task: AdmittedTask; submittedAtMs: number; version: number }): Promise<Plan | null>;
  findOpening(request: { windows: string[]; fromMs: number }): Promise<Opening | null>;
  storePolicy(proposal: PolicyProposal): Promise<PolicyRecord | Problem>;
}

const commit = z.string().regex(/^[0-9a-f]{40}$/);
const revivalSchema = object({
  generation: z.int().min(1),
  by: z.string().max(200),
  note: z.string().max(MAX_NOTE_LENGTH).optional(),
  agent: name.optional(),
  budget: budget.optional(),
  reading: object({
    role: z.enum(['planner', 'reviewer']),
    task: z.string().regex(TASK_ID),
    repo: name,
    branch: repoRules.branch,
    work: object({ commit, base: commit, key: z.string().regex(/^[\w-]+$/) }).nullable(),
    never: z.array(name).max(16),
  }).optional(),
}).nullish();

const proposalSchema = object({
  policy: policySchema,
  replaces: z.int(),
  by: z.string().max(200),
  reason: z.string().max(2000),
});

const problemOf = (code: string, faults: Fault[]): Problem => ({
  code,
  message: faults.slice(0, 20).map(describeFault).join('\n'),
});

export function createPlanner(ledger: Ledger): Planner {
  return {
    async admit({ id, input, revival, submittedAtMs, claimant }) {
      const parsed = parseTask(input);
      const revived = parseWith(revivalSchema, revival);
      const faults = [...(parsed.faults ?? []), ...(revived.faults ?? [])];
      if (!TASK_ID.test(id) || (parsed.value?.id ?? id) !== id) {
        faults.push({ path: ['id'], message: 'must be valid, and the same as the last part of the workflow id' });
      }
      if (!parsed.value || faults.length > 0) return { kind: 'refused', problem: problemOf('invalid_task', faults) };

      const task = { ...parsed.value, id };
      const policy = await currentPolicy(ledger);
      // A task that ran once is still that task, whatever the policy would say to it now.
      const fault = (await readTask(ledger, id))
        ? undefined
        : (admissionFault(task, policy.policy, submittedAtMs) ??
          (await linkPredecessors(ledger, id, task.after ?? [])));
      if (fault) return { kind: 'refused', problem: fault };

      const generation = revived.value?.generation ?? 1;
      const fresh = { ...bareView(initialSummary(id, task, submittedAtMs), task), generation };
      const claim = await claimTask(ledger, { id, contentHash: contentHash(task), claimant, generation }, fresh);
      if (!claim.claimed) {
        const conflict = {
          code: 'id_conflict',
          message: `Another task, with other content, already has the id ${id}.`,
        };
        return { kind: 'known', view: asTerminated(claim.view), conflict: claim.sameContent ? null : conflict };
      }
      const { attempts, spend, work, unfinished, pullRequest } = claim.view;
      const view =
        generation > 1
          ? { ...fresh, attempts, spend, work, unfinished, pullRequest, scheduledAt: null, status: 'queued' as const }
          : fresh;
      return {
        kind: 'admitted',
        view,
        task,
        plan: planFor(task, policy, submittedAtMs),
        revived: revived.value ?? null,
      };
    },

    async replan({ task, submittedAtMs, version }) {
      const policy = await currentPolicy(ledger);
      return policy.version === version ? null : planFor(task, policy, submittedAtMs);
    },

    findOpening: async ({ windows, fromMs }) => commonOpening(windows, fromMs),

    async storePolicy(proposal) {
      const { value, faults } = parseWith(proposalSchema, proposal);
      if (faults) return problemOf('invalid_policy', faults);
      const { policy, replaces, by: author, reason } = value;
      const record = { version: replaces + 1, policy, author, reason, at: isoTime(Date.now()) };
      // The same version again is a retry of this activity, and addPolicy tells whether it holds the same policy.
      const { version } = await currentPolicy(ledger);
      const follows = version === replaces || version === record.version;
      if (follows && (await addPolicy(ledger, record))) return record;
      return {
        code: 'policy_changed',
        message: `The policy is now at version ${version}. Look at the difference again.`,
      };
    },
  };
}
