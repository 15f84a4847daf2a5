import { proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { AgentActivities, ControlActivities, RepoActivities } from '../activities/index.js';
import { agentQueue, poolOf, repoQueue } from '../core/names.js';
import type { Chunk, Lookup } from '../core/protocol.js';
import type { TaskView } from '../core/view.js';

/** A person is waiting for the answer, so a missing worker is reported soon. */
const PROMPTLY = { scheduleToStartTimeout: '5s', startToCloseTimeout: '30s', retry: { maximumAttempts: 1 } } as const;

/** Fetches what only a worker has: part of a log, part of a diff, or a task that Temporal has forgotten. */
export async function lookup(request: Lookup): Promise<TaskView | Chunk | null> {
  const pool = poolOf(workflowInfo());
  switch (request?.kind) {
    case 'task':
      return proxyLocalActivities<ControlActivities>(PROMPTLY).recallTask(request.task);
    case 'log':
      return proxyActivities<AgentActivities>({ ...PROMPTLY, taskQueue: agentQueue(pool, request.agent) }).readLog(
        request,
      );
    case 'diff':
      return proxyActivities<RepoActivities>({ ...PROMPTLY, taskQueue: repoQueue(pool, request.repo) }).readDiff(
        request,
      );
    default:
      return null;
  }
}
