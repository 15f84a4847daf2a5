import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, type WorkflowOptions } from '@temporalio/client';
import pMap from 'p-map';
import { MEMO_KEY, QUERY } from '../../core/protocol/messages.js';
import { controlQueue, taskWorkflowId, WORKFLOW_TASK_TIMEOUT } from '../../core/protocol/names.js';
import { contentHash } from '../../core/review/digest.js';
import type { Task } from '../../core/schemas/task.js';
import type { AdmittedTask, StartDirections } from '../../core/task/assignment.js';
import { orderByAfter, outsideIds, unknownPredecessor } from '../../core/task/dependencies.js';
import {
  attributesOf,
  initialSummary,
  summaryOf,
  type TaskMemo,
  type TaskSummary,
  type TaskView,
} from '../../core/task/view.js';
import { InputError, NotFoundError, type Problem, RefusedError, UnreachableError } from '../../core/util/errors.js';
import { inline, paragraphs, section, summaryLine } from '../../core/util/markdown.js';
import { listSome } from '../../core/util/text.js';
import { grpcCodeOf } from '../../core/util/grpc.js';
import { orMissing, type Session } from '../connection/session.js';
import { at, checkDrafts, type Draft, type Fault, listFaults, placed } from './drafts.js';
import { readInput, readSummary, workflowOf } from './show.js';

export interface Submitted extends TaskSummary {
  /** The same task had been submitted before, and nothing new was started. */
  existing: boolean;
  link: string | null;
}

export type Progress = (done: number, phase: 'checked' | 'submitted') => void;

const AT_ONCE = 8;
const ADMISSION_TIMEOUT_MS = 3000;

/** Starts tasks. It needs only the Temporal server: a task that no worker has seen yet waits there. */
export class Submitter {
  private workerDownUntilMs = 0;
  private orderMs = 0;

  constructor(private readonly session: Session) {}

  async submit(drafts: readonly Draft[], onProgress?: Progress): Promise<Submitted[]> {
    const { localPolicy } = this.session;
    const tasks = checkDrafts(drafts, (await this.session.policy())?.policy ?? localPolicy, localPolicy);
    await this.session.signIfAllowed({ action: 'submit', content: '' });
    const unknown = placed(await this.unknownPredecessors(tasks), drafts);
    if (unknown.length > 0) throw new InputError('unknown_predecessor', listFaults(unknown, 'Nothing was submitted.'));
    const counting = (phase: 'checked' | 'submitted'): (() => void) => {
      let done = 0;
      return () => onProgress?.(++done, phase);
    };
    // Tasks without an id would be doubled by a second try, so known conflicts have to stop the first.
    if (tasks.length > 1) {
      const count = counting('checked');
      const conflicts = await pMap(tasks, (task, index) => this.conflictOf(task, drafts[index]).finally(count), {
        concurrency: AT_ONCE,
      });
      refuseConflicts(conflicts, drafts, 'Nothing was submitted.');
    }

    const count = counting('submitted');
    const started = new Map<string | undefined, Promise<unknown>>();
    const outcomes: (Submitted | Problem)[] = [];
    await pMap(
      orderByAfter(tasks).order,
      async ([index, task]) => {
        // The Planner refuses a task whose predecessor is not there yet.
        const outcome = Promise.all((task.after ?? []).flatMap((id) => started.get(id) ?? [])).then(() =>
          this.submitOne(task, drafts[index]),
        );
        started.set(task.id, outcome);
        outcomes[index] = await outcome.finally(count);
      },
      { concurrency: AT_ONCE },
    );
    const submitted = outcomes.filter((outcome) => 'id' in outcome);
    const ids = submitted.map(({ id }) => id);
    refuseConflicts(outcomes, drafts, ids.length > 0 ? `Submitted: ${listSome(ids, 100)}.` : '');
    return submitted;
  }

  /** What the pool would have against these tasks, for those that it has already. `coming` has ids that count as known. */
  async foresee(tasks: readonly Task[], drafts: readonly Draft[], coming: readonly string[]): Promise<Fault[]> {
    const conflicts = await pMap(tasks, (task, index) => this.conflictOf(task, drafts[index]), {
      concurrency: AT_ONCE,
    });
    const taken = conflicts.flatMap((conflict, index) => (conflict ? { ...conflict, index } : []));
    return [...(await this.unknownPredecessors(tasks, coming)), ...taken];
  }

  private async unknownPredecessors(tasks: readonly Task[], coming: readonly string[] = []): Promise<Fault[]> {
    const unknown = new Set<string>();
    await pMap(
      outsideIds(tasks).filter((id) => !coming.includes(id)),
      (id) =>
        readSummary(this.session, id).catch((error: unknown) => {
          if (!(error instanceof NotFoundError)) throw error;
          unknown.add(id);
        }),
      { concurrency: AT_ONCE },
    );
    return tasks.flatMap(({ after = [] }, index) =>
      after.filter((id) => unknown.has(id)).map((id) => ({ ...unknownPredecessor(id), index })),
    );
  }

  private async conflictOf(task: Task, draft?: Draft): Promise<Problem | undefined> {
    if (task.id === undefined) return undefined;
    const described = await orMissing(workflowOf(this.session, task.id).describe());
    if (!described || described.status.name === 'FAILED') return undefined;
    return conflictBetween((await this.inTemporal(task.id)).task, task, draft);
  }

  private async submitOne(given: Task, draft?: Draft): Promise<Submitted | Problem> {
    const { session } = this;
    const task = { ...given, id: given.id ?? `t-${randomBytes(5).toString('hex')}` };
    const link = session.link(taskWorkflowId(session.pool, task.id));
    this.orderMs = Math.max(this.orderMs + 0.01, Date.now());
    const started = await startTask(session, task, { orderMs: this.orderMs });
    const earlier = started
      ? given.id !== undefined && (await this.inLedger(task.id, started.runId))
      : await this.inTemporal(task.id);
    if (!earlier) return { ...(started?.summary ?? (await readSummary(session, task.id))), existing: !started, link };
    return conflictBetween(earlier.task, task, draft) ?? { ...earlier.summary, existing: true, link };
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
    for (const deadlineMs = Date.now() + ADMISSION_TIMEOUT_MS; !view?.plan && view?.stage !== 'done';) {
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

function conflictBetween(earlier: Task | null, task: Task, draft?: Draft): Problem | undefined {
  const finished = new Set(draft?.formerlyAfter?.filter((id) => !task.after?.includes(id)));
  const left = earlier?.after?.filter((id) => !finished.has(id));
  const after = finished.size > 0 && left?.length === 0 ? undefined : left;
  if (earlier && contentHash({ ...earlier, after }) === contentHash(task)) return undefined;
  return { code: 'id_conflict', message: `The id ${task.id} belongs to a task with other content. Choose another id.` };
}

function refuseConflicts(
  outcomes: readonly (Submitted | Problem | undefined)[],
  drafts: readonly Draft[],
  footer: string,
): void {
  const lines = outcomes.flatMap((outcome, index) =>
    outcome && 'code' in outcome ? [at(drafts[index]?.where, outcome.message)] : [],
  );
  if (lines.length > 0) throw new RefusedError('id_conflict', listFaults(lines, footer));
}

const INVALID_ARGUMENT = 3;

/** Undefined if the id has a workflow already. */
export async function startTask(
  session: Session,
  task: AdmittedTask,
  { directions, orderMs }: { directions?: StartDirections; orderMs?: number },
): Promise<{ runId: string; summary: TaskSummary } | undefined> {
  const { client, pool } = session;
  const signature = session.sign({ action: 'submit', id: task.id, content: contentHash(task) });
  const fresh = initialSummary(task.id, task, Date.now());
  const summary = directions
    ? { ...fresh, status: 'queued' as const, generation: directions.generation }
    : { ...fresh, submitter: session.user };
  try {
    const { firstExecutionRunId } = await client.workflow.start('task', {
      args: directions ? [task, directions] : [{ ...task, signature }],
      workflowId: taskWorkflowId(pool, task.id),
      // Only a task that the Planner refused fails, and its id is free again.
      workflowIdReusePolicy: directions ? 'ALLOW_DUPLICATE' : 'ALLOW_DUPLICATE_FAILED_ONLY',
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
