import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, type WorkflowOptions } from '@temporalio/client';
import { admissionFault } from '../core/admission.js';
import type { AdmittedTask, Revival } from '../core/assignment.js';
import { mapConcurrently } from '../core/concurrency.js';
import { contentHash } from '../core/digest.js';
import { InputError, type Problem, RefusedError, UnreachableError } from '../core/errors.js';
import { inline, paragraphs, section, summaryLine } from '../core/markdown.js';
import { controlQueue, taskWorkflowId, WORKFLOW_TASK_TIMEOUT } from '../core/names.js';
import { MEMO_KEY, QUERY } from '../core/protocol.js';
import { describeFault } from '../core/schemas/common.js';
import type { Policy } from '../core/schemas/policy.js';
import { parseTask, type Task } from '../core/schemas/task.js';
import { listSome } from '../core/text.js';
import {
  attributesOf,
  initialSummary,
  summaryOf,
  type TaskMemo,
  type TaskSummary,
  type TaskView,
} from '../core/view.js';
import { grpcCodeOf, orMissing, type Session } from './session.js';
import { readInput, readSummary, workflowOf } from './show.js';

export interface Submitted extends TaskSummary {
  /** The same task had been submitted before, and nothing new was started. */
  existing: boolean;
  link: string | null;
}

/** Something that should be a task, and where it came from, for messages. */
export interface Draft {
  input: unknown;
  where?: string;
}

const MAX_LISTED_FAULTS = 50;
const AT_ONCE = 8;
const ADMISSION_PATIENCE_MS = 3000;

/** Checks all of the tasks, and lists every fault, before any is submitted. */
export function checkDrafts(drafts: readonly Draft[], policy: Policy | undefined, local?: Policy): Task[] {
  const faults: Problem[] = [];
  const seen = new Map<string, { hash: string; where: string | undefined }>();
  const tasks = drafts.flatMap(({ input, where }) => {
    const fault = (code: string, message: string): [] => {
      faults.push({ code, message: where ? `${where}: ${message}` : message });
      return [];
    };
    const { value: task, faults: found } = parseTask(input);
    if (found) return found.flatMap((one) => fault('invalid_task', describeFault(one)));
    const refusal = policy && admissionFault(task, policy, Date.now());
    if (refusal) {
      const drifted = local && !admissionFault(task, local, Date.now());
      return fault(
        refusal.code,
        `${refusal.message}${drifted ? ' Your file allows it; run yardmaster policy apply.' : ''}`,
      );
    }
    if (task.id === undefined) return [task];
    const [earlier, hash] = [seen.get(task.id), contentHash(task)];
    if (earlier && earlier.hash !== hash)
      return fault('id_conflict', `id: ${earlier.where} has the id ${task.id} too, with other content`);
    seen.set(task.id, { hash, where });
    return [task];
  });
  if (!faults[0]) return tasks;
  const lines = faults.slice(0, MAX_LISTED_FAULTS).map(({ message }) => message);
  if (faults.length > lines.length) lines.push(`… and ${faults.length - lines.length} more.`);
  throw new InputError(faults[0].code, [...lines, ...(drafts.length > 1 ? ['Nothing was submitted.'] : [])].join('\n'));
}

/** Starts tasks. It needs only the Temporal server: a task that no worker has seen yet waits there. */
export class Submitter {
  private workerDownUntilMs = 0;
  private orderMs = 0;

  constructor(private readonly session: Session) {}

  async submit(drafts: readonly Draft[], onProgress?: (done: number) => void): Promise<Submitted[]> {
    const { localPolicy } = this.session;
    const tasks = checkDrafts(drafts, (await this.session.policy())?.policy ?? localPolicy, localPolicy);
    // Tasks without an id would be doubled by a second try, so known conflicts have to stop the first.
    if (tasks.length > 1)
      refuseConflicts(await mapConcurrently(tasks, AT_ONCE, (task) => this.conflictOf(task)), 'Nothing was submitted.');
    let done = 0;
    const outcomes = await mapConcurrently(tasks, AT_ONCE, async (task) => {
      const outcome = await this.submitOne(task);
      onProgress?.(++done);
      return outcome;
    });
    const submitted = outcomes.filter((outcome) => 'id' in outcome);
    refuseConflicts(
      outcomes,
      submitted.length > 0
        ? `Submitted: ${listSome(
            submitted.map(({ id }) => id),
            100,
          )}.`
        : '',
    );
    return submitted;
  }

  private async conflictOf(task: Task): Promise<Problem | undefined> {
    if (task.id === undefined) return undefined;
    const described = await orMissing(workflowOf(this.session, task.id).describe());
    if (!described || described.status.name === 'FAILED') return undefined;
    return conflictBetween((await this.inTemporal(task.id)).task, task);
  }

  private async submitOne(given: Task): Promise<Submitted | Problem> {
    const { session } = this;
    const task = { ...given, id: given.id ?? `t-${randomBytes(5).toString('hex')}` };
    const link = session.link(taskWorkflowId(session.pool, task.id));
    this.orderMs = Math.max(this.orderMs + 0.01, Date.now());
    const started = await startTask(session, task, { orderMs: this.orderMs });
    const earlier = started
      ? given.id !== undefined && (await this.inLedger(task.id, started.runId))
      : await this.inTemporal(task.id);
    if (!earlier) return { ...(started?.summary ?? (await readSummary(session, task.id))), existing: !started, link };
    return conflictBetween(earlier.task, task) ?? { ...earlier.summary, existing: true, link };
  }

  private async inTemporal(id: string): Promise<{ task: Task | null; summary: TaskSummary }> {
    const workflow = workflowOf(this.session, id);
    // A run that met its id in the ledger completes with the earlier task, which need not be its own input.
    const completed = (await workflow.describe()).status.name === 'COMPLETED';
    const task = completed ? (await workflow.result()).task : await readInput(this.session, id);
    return { task, summary: await readSummary(this.session, id) };
  }

  /**
   * Temporal forgets ended tasks, and then only the ledger knows that an id is taken. If no worker answers, the Planner
   * still finds out later, and the earlier task stands.
   */
  private async inLedger(id: string, runId: string): Promise<{ task: Task | null; summary: TaskSummary } | undefined> {
    const workflow = workflowOf(this.session, id, runId);
    let view: TaskView | undefined;
    // A query can be answered while the Planner is still at work.
    for (const deadlineMs = Date.now() + ADMISSION_PATIENCE_MS; !view?.plan && view?.stage !== 'done';) {
      if (Date.now() < this.workerDownUntilMs) return undefined;
      if (view) await sleep(25);
      view = await this.session.askWorker(() => workflow.query<TaskView>(QUERY.status), deadlineMs - Date.now());
      if (!view) this.workerDownUntilMs = Date.now() + 10_000;
    }
    const isEarlier =
      view.stage === 'done' && Date.parse(view.submittedAt) < (await workflow.describe()).startTime.getTime() - 1;
    return isEarlier ? { task: view.task, summary: summaryOf(view) } : undefined;
  }
}

function conflictBetween(earlier: Task | null, task: Task): Problem | undefined {
  if (earlier && contentHash(earlier) === contentHash(task)) return undefined;
  return { code: 'id_conflict', message: `The id ${task.id} belongs to a task with other content. Choose another id.` };
}

function refuseConflicts(outcomes: readonly (Submitted | Problem | undefined)[], footer: string): void {
  const lines = outcomes.flatMap((outcome) => (outcome && 'code' in outcome ? [outcome.message] : []));
  if (lines.length > 0)
    throw new RefusedError('id_conflict', [...lines.slice(0, MAX_LISTED_FAULTS), footer].join('\n').trim());
}

const INVALID_ARGUMENT = 3;

/** Undefined if the id has a workflow already. */
export async function startTask(
  { client, pool }: Session,
  task: AdmittedTask,
  { revival, orderMs }: { revival?: Revival; orderMs?: number },
): Promise<{ runId: string; summary: TaskSummary } | undefined> {
  const fresh = initialSummary(task.id, task, Date.now());
  const summary = revival ? { ...fresh, status: 'queued' as const, generation: revival.generation } : fresh;
  try {
    const { firstExecutionRunId } = await client.workflow.start('task', {
      args: revival ? [task, revival] : [task],
      workflowId: taskWorkflowId(pool, task.id),
      // Only a task that the Planner refused fails, and its id is free again.
      workflowIdReusePolicy: revival ? 'ALLOW_DUPLICATE' : 'ALLOW_DUPLICATE_FAILED_ONLY',
      ...startOptionsOf(pool, task, summary, orderMs),
    });
    return { runId: firstExecutionRunId, summary };
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    const unprepared =
      grpcCodeOf(error) === INVALID_ARGUMENT && error instanceof Error && /search attribute/.test(String(error.cause));
    if (!unprepared) throw error;
    throw new UnreachableError(
      'namespace_unprepared',
      'This namespace lacks the search attributes. Run yardmaster up once.',
    );
  }
}

type StartOptions = Pick<
  WorkflowOptions,
  'taskQueue' | 'workflowTaskTimeout' | 'memo' | 'typedSearchAttributes' | 'staticSummary' | 'staticDetails'
>;

/** What makes a task visible before any worker has seen it. */
export function startOptionsOf(pool: string, task: Task, summary: TaskSummary, orderMs?: number): StartOptions {
  const memo: TaskMemo = { format: 1, summary, claim: null, orderMs };
  return {
    taskQueue: controlQueue(pool),
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    memo: { [MEMO_KEY]: memo },
    typedSearchAttributes: attributesOf(summary),
    staticSummary: summaryLine(summary.title),
    staticDetails: staticDetails(task),
  };
}

function staticDetails({ prompt, repo, type, url, labels }: Task): string {
  const facts = Object.entries({ Repository: repo, Type: type, Ticket: url, Labels: labels?.join(', ') });
  const known = facts.flatMap(([name, value]) => (value ? [`${name}: ${inline(value)}`] : []));
  return paragraphs(prompt !== undefined && inline(prompt, 2000), section('About', known));
}
