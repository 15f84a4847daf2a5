/**
 * Temporal offers a workflow's next step to the worker that had its last, on a queue of that worker's own, and only then
 * on the common queue. If thousands woke on the first, the tasks that hold slots would miss their turn there, and wait
 * behind all of them on the second. So a task that goes to sleep gives up its worker.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { InjectedSinks } from '@temporalio/worker';
import type { WorkflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../core/util/duration.js';
import type { WorkerSinks } from '../../workflows/shared/sinks.js';

/** The end of the step that is under way ties the task to this worker again, so that has to be over first. */
const SETTLE_MS = 3 * SECOND;

export function sleeperSinks({ workflowService, options: { namespace } }: Client): InjectedSinks<WorkerSinks> {
  const letGo = async ({ workflowId, runId, historyLength }: WorkflowInfo): Promise<void> => {
    const execution = { workflowId, runId };
    await sleep(SETTLE_MS, undefined, { ref: false });
    await workflowService.resetStickyTaskQueue({ namespace, execution });
    // The server does that only in its cache, until the next write. This is a write that does not wake the task.
    await workflowService.updateWorkflowExecutionOptions({
      namespace,
      workflowExecution: execution,
      workflowExecutionOptions: { priority: { fairnessKey: `sleeper ${historyLength}` } },
      updateMask: { paths: ['priority'] },
    });
  };
  return {
    worker: { letGo: { fn: (info) => void letGo(info).catch(() => undefined) } },
  };
}
