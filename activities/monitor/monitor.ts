import { getClient } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import pMap, { pMapSkip } from 'p-map';
import { QUERY, SIGNAL } from '../../core/protocol/messages.js';
import { tasksQuery, taskWorkflowId } from '../../core/protocol/names.js';
import type { HoldUp } from '../../core/routing/hold-ups.js';
import { type ListedTask, surveyOf, withoutServed } from '../../core/routing/queue/survey.js';
import type { Survey } from '../../core/routing/reducer.js';
import type { Claim, Lease } from '../../core/routing/slot-request.js';
import type { Policy } from '../../core/schemas/policy.js';
import { taskMemoOf } from '../../core/task/view.js';
import { SECOND } from '../../core/util/duration.js';
import { succeeds } from '../../core/util/errors.js';
import { describeWorkflow, lastPolls, signalTask } from '../adapters/workflows.js';
import { heartbeating } from '../support/heartbeat.js';

export interface LeaseInspection {
  dead: { lease: Lease; why: string }[];
  /** Workers that have stopped asking for work. */
  silent: string[];
  /** When the others last asked. */
  seen?: { worker: string; atMs: number }[];
}

export interface Monitor {
  /** Any error but "no such workflow" fails the round, so a server that cannot be reached frees nothing. */
  inspect(pool: {
    leases: Lease[];
    /** A history from before machines reported has no queues. */
    served: { worker: string; queue?: string }[];
    holdUps?: HoldUp[];
  }): Promise<LeaseInspection>;
  survey(request: { exact: boolean; routing: Policy['routing'] }): Promise<Survey>;
}

const AT_ONCE = 8;
/** A release that is this late is not merely on its way. */
const RELEASE_GRACE_MS = 30 * SECOND;
const INDEX_LAG_MS = 5 * SECOND;

export function createMonitor(pool: string): Monitor {
  return {
    inspect: ({ leases, served, holdUps = [] }) =>
      heartbeating(async () => {
        const client = getClient();
        const verdicts = await pMap(
          leases,
          async (lease) => {
            const why = await whyDead(pool, lease);
            return why === undefined ? [] : [{ lease, why }];
          },
          { concurrency: AT_ONCE },
        );
        const polls = await pMap(
          served,
          async ({ worker, queue }) =>
            queue ? { worker, atMs: (await lastPolls(client, queue)).get(worker) } : pMapSkip,
          { concurrency: AT_ONCE },
        );
        // Only for their pages, so a task that cannot be told does not fail the round.
        await pMap(holdUps, (holdUp) => succeeds(signalTask(pool, holdUp.task, SIGNAL.holdUp, holdUp)), {
          concurrency: AT_ONCE,
        });
        return {
          dead: verdicts.flat(),
          silent: polls.flatMap(({ worker, atMs }) => (atMs === undefined ? worker : [])),
          seen: polls.flatMap(({ worker, atMs }) => (atMs === undefined ? [] : { worker, atMs })),
        };
      }),

    survey: ({ exact, routing }) =>
      heartbeating(async (signal) => {
        const client = getClient();
        const asOfMs = Date.now() - INDEX_LAG_MS;
        const openTasks = new Map<string, ListedTask | undefined>();
        // A task can be too new for the index and yet hold a lease. By the second pass it is there.
        for (let pass = 0; pass < (exact ? 2 : 1); pass++) {
          const unseen = [...(await listOpenTasks(client, pool, exact))].filter(([id]) => !openTasks.has(id));
          await pMap(
            unseen,
            async ([id, listed]) => {
              signal.throwIfAborted();
              openTasks.set(id, exact ? await askTask(client, id) : listed);
            },
            { concurrency: AT_ONCE },
          );
        }
        const seen = [...openTasks.values()].filter((task) => task !== undefined);
        const fresh = exact ? seen : await withoutServed(seen, routing, (task) => stillWaits(pool, task));
        return surveyOf(fresh, routing, exact, asOfMs);
      }),
  };
}

async function whyDead(pool: string, lease: Lease): Promise<string | undefined> {
  const holder = await describeWorkflow(taskWorkflowId(pool, lease.task));
  if (!holder) return 'its workflow is gone';
  if (holder.status.name !== 'RUNNING') return `its workflow is ${holder.status.name.toLowerCase()}`;
  if (holder.runId !== lease.run) return 'its workflow was reset or started anew';
  const memo = taskMemoOf(holder.memo);
  const movedOn = memo && (memo.claim?.ticket.serial ?? Infinity) > lease.serial;
  const sinceMs = Math.max(lease.grantedAtMs, Date.parse(memo?.summary.updatedAt ?? ''));
  return movedOn && Date.now() - sinceMs > RELEASE_GRACE_MS ? 'its task has moved on' : undefined;
}

async function stillWaits(pool: string, task: string): Promise<boolean> {
  const holder = await describeWorkflow(taskWorkflowId(pool, task));
  const claim = holder?.status.name === 'RUNNING' ? taskMemoOf(holder.memo)?.claim : undefined;
  return Boolean(claim && claim.agent === undefined);
}

async function listOpenTasks(
  client: Client,
  pool: string,
  exact: boolean,
): Promise<Map<string, ListedTask | undefined>> {
  const statuses = exact ? '' : " AND YardStatus IN ('queued', 'awaiting-approval', 'escalated')";
  const found = new Map<string, ListedTask | undefined>();
  for await (const { workflowId, runId, memo } of client.workflow.list({
    query: `((${tasksQuery(pool)}) OR (${tasksQuery(pool, 'change')})) AND ExecutionStatus = 'Running'${statuses}`,
  })) {
    const known = taskMemoOf(memo);
    const notDue = Date.parse(known?.summary.scheduledAt ?? '') > Date.now() && known?.summary.status === 'scheduled';
    if (!notDue) found.set(workflowId, known && { ...known, run: runId });
  }
  return found;
}

/** The memo is exact unless the task has events, such as a grant, that it has yet to handle. A query waits for those. */
async function askTask(client: Client, workflowId: string): Promise<ListedTask | undefined> {
  const task = await describeWorkflow(workflowId);
  const memo = taskMemoOf(task?.memo);
  if (task?.status.name !== 'RUNNING' || !memo) return undefined;
  if (!task.raw.pendingWorkflowTask || task.type === 'change') return { ...memo, run: task.runId };
  const query = (): Promise<Claim | null> => client.workflow.getHandle(workflowId).query(QUERY.claim);
  // A task that cannot answer cannot start an agent either, and must not keep the whole pool waiting.
  const claim = await client.withDeadline(Date.now() + 15 * SECOND, query).catch(() => memo.claim);
  return { ...memo, claim, run: task.runId };
}
