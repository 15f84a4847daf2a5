/** What workers ask of Temporal about each other and about tasks. */
import { getClient } from '@temporalio/activity';
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { tsToMs } from '@temporalio/common';
import { type PoolMemo, poolMemoOf, SIGNAL } from '../../core/protocol/messages.js';
import { orchestratorId, taskWorkflowId } from '../../core/protocol/names.js';
import { SECOND } from '../../core/util/duration.js';

function unlessMissing(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}

export function describeWorkflow(workflowId: string): Promise<WorkflowExecutionDescription | undefined> {
  return getClient().workflow.getHandle(workflowId).describe().catch(unlessMissing);
}

export async function readPoolMemo(pool: string): Promise<PoolMemo | undefined> {
  return poolMemoOf((await describeWorkflow(orchestratorId(pool)))?.memo);
}

export async function signalTask(pool: string, task: string, signal: string, ...args: object[]): Promise<void> {
  await getClient()
    .workflow.getHandle(taskWorkflowId(pool, task))
    .signal(signal, ...args)
    .catch(unlessMissing);
}

/** A wake says only "look again". What the task then acts on comes from the ledger, so a forged one does no harm. */
export const wake = (pool: string, task: string): Promise<void> => signalTask(pool, task, SIGNAL.wake);

/** A long poll lasts up to a minute, and a live worker then makes another. */
export const SILENT_AFTER_MS: number = 75 * SECOND;
const ACTIVITY_QUEUE = 2;

/** The workers that have lately asked a queue for work. One that died stays among them for `SILENT_AFTER_MS`. */
export async function pollersOf(client: Client, queue: string): Promise<string[]> {
  return [...(await lastPolls(client, queue)).keys()];
}

/** The same, with the time of each one's last poll. */
export async function lastPolls(client: Client, queue: string): Promise<Map<string, number>> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: queue },
    taskQueueType: ACTIVITY_QUEUE,
  });
  const polls = pollers.flatMap(({ identity, lastAccessTime }) =>
    identity && lastAccessTime ? [[identity, tsToMs(lastAccessTime)] as const] : [],
  );
  return new Map(polls.filter(([, atMs]) => Date.now() - atMs < SILENT_AFTER_MS));
}
