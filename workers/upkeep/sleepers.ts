/**
 * Keeps a crowd of waking tasks from holding up those that have slots. Temporal offers a workflow's next step to the
 * worker that had its last, on a queue of that worker's own, and after a second on the common queue. So a task that goes
 * to sleep gives up its worker, and takes the lowest priority on the common queue until it is awake.
 */
import type { Client } from '@temporalio/client';
import type { InjectedSinks } from '@temporalio/worker';
import type { WorkflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../core/util/duration.js';
import type { WorkerSinks } from '../../workflows/shared/sinks.js';

/** The end of the step that is under way ties the task to this worker again, so that has to be over first. */
const SETTLE_MS = 3 * SECOND;
const [USUAL, LOWEST] = [3, 5];

export function sleeperSinks({ workflowService, options: { namespace } }: Client): InjectedSinks<WorkerSinks> {
  const settling = new Map<string, NodeJS.Timeout>();
  const rank = ({ workflowId, runId }: WorkflowInfo, priorityKey: number): Promise<unknown> =>
    workflowService.updateWorkflowExecutionOptions({
      namespace,
      workflowExecution: { workflowId, runId },
      workflowExecutionOptions: { priority: { priorityKey } },
      updateMask: { paths: ['priority'] },
    });
  const letGo = async (info: WorkflowInfo): Promise<void> => {
    const { workflowId, runId } = info;
    settling.delete(runId);
    // The server does this only in its cache, until the next write. The change of priority is one.
    await workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId, runId } });
    await rank(info, LOWEST);
  };
  return {
    worker: {
      sleeps: {
        fn(info) {
          settling.set(info.runId, setTimeout(() => void letGo(info).catch(() => undefined), SETTLE_MS).unref());
        },
      },
      wakes: {
        fn(info) {
          clearTimeout(settling.get(info.runId));
          if (!settling.delete(info.runId)) void rank(info, USUAL).catch(() => undefined);
        },
      },
    },
  };
}
