import { defaultPayloadConverter, tsToMs } from '@temporalio/common';
import pMap from 'p-map';
import { MEMO_KEY } from '../../core/protocol/messages.js';
import { TASK_ID, taskOfWorkflowId, tasksQuery } from '../../core/protocol/names.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import { label as labelSchema } from '../../core/schemas/task.js';
import { isFinal, parseStatus, type TaskStatus } from '../../core/task/states.js';
import { isOf, mayBeMergedLate, type TaskSummary } from '../../core/task/view.js';
import { InputError } from '../../core/util/errors.js';
import { orMissing, type Session } from '../connection/session.js';
import { summarise, workflowOf } from './show.js';

export interface ListOptions {
  /** Changes of the policy and of traffic, in place of tasks. */
  changes?: boolean;
  status?: TaskStatus;
  /** A task has to have all of these. */
  labels?: string[];
  /** Whose key signed it or, without `access`, which user submitted it. */
  submitter?: string;
  repo?: string;
  /** Up to 1,000; 500 by default. */
  limit?: number;
  cursor?: string;
}

export interface TaskPage {
  tasks: TaskSummary[];
  /** Pass it back for the next page. Null on the last. */
  cursor: string | null;
}

const [RUNNING, COMPLETED] = [1, 2];

/** Open tasks first, then the latest to end. It reads Temporal's visibility index, which lags by a moment. */
export async function listTasks(session: Session, options: ListOptions, { onlyOpen = false } = {}): Promise<TaskPage> {
  const { submitter, repo, limit = 500 } = options;
  // Temporal's index knows neither, so pages are read until enough have matched.
  for (let [tasks, { cursor }] = [[] as TaskSummary[], options]; ;) {
    const page = await readPage(session, { ...options, cursor }, onlyOpen);
    const found = page.tasks.filter((task) => isOf(task, options));
    if (tasks.length + found.length > limit) return { tasks, cursor: cursor ?? null };
    tasks = [...tasks, ...found];
    if (page.cursor === null || (submitter ?? repo) === undefined) return { tasks, cursor: page.cursor };
    cursor = page.cursor;
  }
}

async function readPage(session: Session, options: ListOptions, onlyOpen: boolean): Promise<TaskPage> {
  const { client, pool } = session;
  const { status, labels = [], limit = 500, cursor } = options;
  if (!Number.isInteger(limit) || limit < 1 || limit > 1000) {
    throw new InputError('invalid_limit', 'limit: must be a whole number from 1 to 1000.');
  }
  const { executions, nextPageToken } = await client.workflowService.listWorkflowExecutions({
    namespace: client.options.namespace,
    query: [
      tasksQuery(pool, options.changes ? 'change' : 'task'),
      ...(status ? [statusClause(parseStatus(status))] : []),
      ...labels.flatMap(labelClause),
      ...(onlyOpen ? ["ExecutionStatus = 'Running'"] : []),
    ].join(' AND '),
    pageSize: limit,
    nextPageToken: cursor === undefined ? undefined : readCursor(cursor),
  });

  const rows = await pMap(
    executions,
    async (row): Promise<TaskSummary[]> => {
      const id = taskOfWorkflowId(pool, row.execution?.workflowId ?? '');
      if (id === undefined || !TASK_ID.test(id)) return [];
      const stored = row.memo?.fields?.[MEMO_KEY];
      const [plain] = await session.cipher.decode(stored ? [stored] : []);
      const memo = plain && { [MEMO_KEY]: defaultPayloadConverter.fromPayload(plain) };
      const summary = summarise(id, memo, tsToMs(row.startTime), row.status === RUNNING);
      // The index keeps the runs that a retry, a late merge, a reset or a corrected submission has replaced.
      const mayBeReplaced =
        summary.status === 'dead-lettered' ||
        mayBeMergedLate(summary) ||
        (row.status !== RUNNING && row.status !== COMPLETED);
      const latest = mayBeReplaced ? await orMissing(workflowOf(session, id).describe()) : undefined;
      return latest && latest.runId !== row.execution?.runId ? [] : [summary];
    },
    { concurrency: 8 },
  );
  const seen = new Set<string>();
  const tasks = rows.flat().filter((task) => {
    const matches = (status ?? task.status) === task.status && labels.every((label) => task.labels.includes(label));
    return matches && !seen.has(task.id) && seen.add(task.id);
  });
  return { tasks, cursor: nextPageToken.length > 0 ? Buffer.from(nextPageToken).toString('base64url') : null };
}

export async function countTasks({ client, pool }: Session, status: TaskStatus): Promise<number> {
  return (await client.workflow.count(`${tasksQuery(pool)} AND ${statusClause(parseStatus(status))}`)).count;
}

function statusClause(status: TaskStatus): string {
  if (status === 'cancelled') return "(YardStatus = 'cancelled' OR ExecutionStatus IN ('Terminated', 'TimedOut'))";
  const clause = status === 'queued' ? "(YardStatus = 'queued' OR YardStatus IS NULL)" : `YardStatus = '${status}'`;
  return isFinal(status) ? clause : `${clause} AND ExecutionStatus = 'Running'`;
}

/** Only labels that need no escaping go into the query. Every label is compared exactly afterwards. */
function labelClause(label: string): string[] {
  const { faults } = parseWith(labelSchema, label);
  if (faults) throw new InputError('invalid_label', faults.map(describeFault).join('\n'));
  return /^\w[\w .:/-]*$/.test(label) ? [`YardLabels = '${label}'`] : [];
}

function readCursor(cursor: string): Buffer {
  const token = Buffer.from(cursor, 'base64url');
  if (token.length > 0 && token.toString('base64url') === cursor) return token;
  throw new InputError('invalid_cursor', 'cursor: must be one that an earlier page gave.');
}
