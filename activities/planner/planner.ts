import { z } from 'zod';
import { planUnder } from '../../core/change/policy-trial.js';
import { TASK_ID } from '../../core/protocol/names.js';
import { MAX_NOTE_LENGTH } from '../../core/review/decision.js';
import { contentHash } from '../../core/review/digest.js';
import { commonOpening } from '../../core/scheduling/calendar.js';
import type { Opening } from '../../core/scheduling/window.js';
import { describeFault, type Fault, name, object, parseWith } from '../../core/schemas/common.js';
import type { Access } from '../../core/schemas/governance.js';
import { budget, repoRules } from '../../core/schemas/policy.js';
import { parseTask, type Task } from '../../core/schemas/task.js';
import { authorise } from '../../core/security/access.js';
import { isSignature, type Signature } from '../../core/security/signature.js';
import { admissionFault } from '../../core/task/admission.js';
import type { AdmittedTask, StartDirections } from '../../core/task/assignment.js';
import type { Plan } from '../../core/task/plan.js';
import { asTerminated, bareView, initialSummary, type TaskView } from '../../core/task/view.js';
import type { Problem } from '../../core/util/errors.js';
import { withoutSignature } from '../../core/util/json.js';
import type { Ledger } from '../../ledger/database.js';
import { currentPolicy, firstRemoteOf } from '../../ledger/tables/policies.js';
import { claimTask, readTask } from '../../ledger/tables/tasks.js';
import { accessOf } from '../../ledger/tables/tokens.js';
import { linkPredecessors } from './dependencies.js';

export interface Application {
  id: string;
  input: unknown;
  directions: unknown;
  submittedAtMs: number;
  claimant: string;
  /** Another task of the pool has started it, as Temporal attests, so nobody has signed it. */
  isOwn: boolean;
}

export type Admission =
  | { kind: 'refused'; problem: Problem }
  | { kind: 'known'; view: TaskView; conflict: Problem | null }
  | { kind: 'admitted'; view: TaskView; task: AdmittedTask; plan: Plan; revived: StartDirections | null };

export interface Planner {
  /** Validates a task, claims its id, and fixes the rules under which it runs. */
  admit(application: Application): Promise<Admission>;
  /** Null while the policy is still the version that the task knows. */
  replan(known: {
    task: AdmittedTask;
    submittedAtMs: number;
    version: number;
    lacksRemote?: boolean;
  }): Promise<(Plan & { firstRemote?: string }) | null>;
  findOpening(request: { windows: string[]; fromMs: number }): Promise<Opening | null>;
}

const commit = z.string().regex(/^[0-9a-f]{40}$/);
const directionsSchema = object({
  generation: z.int().min(1),
  by: z.string().max(200),
  note: z.string().max(MAX_NOTE_LENGTH).optional(),
  agent: name.optional(),
  budget: budget.optional(),
  signature: z.custom<Signature>(isSignature).optional(),
  merged: z.literal(true).optional(),
  reading: object({
    role: z.enum(['planner', 'reviewer']),
    task: z.string().regex(TASK_ID),
    repo: name,
    branch: repoRules.branch,
    work: object({ commit, base: commit, key: z.string().regex(/^[\w-]+$/) }).nullable(),
    never: z.array(name).max(16),
  }).optional(),
}).nullish();

const problemOf = (code: string, faults: Fault[]): Problem => ({
  code,
  message: faults.slice(0, 20).map(describeFault).join('\n'),
});

export function createPlanner(ledger: Ledger): Planner {
  return {
    async admit({ id, input, directions, submittedAtMs, claimant, isOwn }) {
      const { content, signature } = withoutSignature(input);
      const parsed = parseTask(content);
      const restarted = parseWith(directionsSchema, directions);
      const faults = [...(parsed.faults ?? []), ...(restarted.faults ?? [])];
      if (!TASK_ID.test(id) || (parsed.value?.id ?? id) !== id) {
        faults.push({ path: ['id'], message: 'must be valid, and the same as the last part of the workflow id' });
      }
      if (!parsed.value || faults.length > 0) return { kind: 'refused', problem: problemOf('invalid_task', faults) };

      const task = { ...parsed.value, id };
      const policy = await currentPolicy(ledger);
      const access = policy.policy.access && (await accessOf(ledger));
      // It takes no signature to have the forge asked, and that is all that such a generation does.
      const merged = restarted.value?.merged && restarted.value.generation > 1;
      const signer =
        access && !isOwn && !merged
          ? submitterOf(access, ledger.pool, { id, given: parsed.value, signature, directions: restarted.value })
          : undefined;
      if (typeof signer === 'object') return { kind: 'refused', problem: signer };
      // A task that ran once is still that task, whatever the policy would say to it now.
      const fault = (await readTask(ledger, id))
        ? undefined
        : (admissionFault(task, policy.policy, submittedAtMs) ??
          (await linkPredecessors(ledger, id, task.after ?? [])));
      if (fault) return { kind: 'refused', problem: fault };

      const generation = restarted.value?.generation ?? 1;
      if (generation > 1 && !(await readTask(ledger, id))) {
        return {
          kind: 'refused',
          problem: { code: 'invalid_task', message: `There is no task ${id} to take up again.` },
        };
      }
      const fresh = {
        ...bareView(initialSummary(id, task, submittedAtMs), task),
        generation,
        submittedBy: signer ?? null,
      };
      const claim = await claimTask(
        ledger,
        { id, contentHash: contentHash(task), claimant, generation, merged },
        fresh,
      );
      if (!claim.claimed) {
        const conflict = {
          code: 'id_conflict',
          message: `Another task, with other content, already has the id ${id}.`,
        };
        return { kind: 'known', view: asTerminated(claim.view), conflict: claim.sameContent ? null : conflict };
      }
      const { attempts, spend, work, unfinished, pullRequest, submittedBy, submitter } = claim.view;
      const view = merged
        ? { ...claim.view, generation, audit: [] }
        : generation > 1
          ? {
              ...fresh,
              attempts,
              spend,
              work,
              unfinished,
              pullRequest,
              submittedBy,
              submitter,
              scheduledAt: null,
              status: 'queued' as const,
            }
          : fresh;
      return {
        kind: 'admitted',
        view,
        task,
        plan: planUnder(policy, task, submittedAtMs),
        revived: restarted.value
          ? { ...restarted.value, merged: merged || undefined, by: signer ?? restarted.value.by }
          : null,
      };
    },

    async replan({ task, submittedAtMs, version, lacksRemote }) {
      const policy = await currentPolicy(ledger);
      const plan = policy.version === version && !policy.trial ? null : planUnder(policy, task, submittedAtMs);
      if (!plan || plan.policyVersion === version) return null;
      return lacksRemote && plan.repo ? { ...plan, firstRemote: await firstRemoteOf(ledger, plan.repo.name) } : plan;
    },

    findOpening: async ({ windows, fromMs }) => commonOpening(windows, fromMs),
  };
}

/** A schedule's task is signed without an id, as each of its runs gets another. */
function submitterOf(
  access: Access,
  pool: string,
  {
    id,
    given,
    signature,
    directions,
  }: { id: string; given: Task; signature: unknown; directions: StartDirections | null | undefined },
): string | Problem {
  if (!directions)
    return authorise(access, pool, { action: 'submit', id: given.id, content: contentHash(given) }, signature);
  const { generation, note, agent, budget, reading } = directions;
  if (generation === 1 || reading)
    return { code: 'forbidden', message: 'Only a task can give directions to a new one.' };
  return authorise(access, pool, { action: 'revive', id, generation, note, agent, budget }, directions.signature);
}
