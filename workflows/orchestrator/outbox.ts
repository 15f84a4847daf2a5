import { type ChildWorkflowOptions, getExternalWorkflowHandle, startChild } from '@temporalio/workflow';
import type { DecisionKind } from '../../core/decision.js';
import { controlQueue, monitorId, taskWorkflowId, WORKFLOW_TASK_TIMEOUT } from '../../core/names.js';
import type { Preemption } from '../../core/pool/preemption.js';
import type { Order } from '../../core/pool/reducer.js';
import { SIGNAL } from '../../core/protocol.js';
import type { Grant } from '../../core/ticket.js';
import { childTask } from '../task/admit.js';
import { oneAtATime } from '../verification.js';

export type Errand =
  | { kind: 'grant'; grant: Grant }
  | ({ kind: 'preempt' } & Preemption)
  | { kind: 'recall'; task: string }
  | { kind: 'order'; order: Order }
  | { kind: 'monitor'; target: string }
  | { kind: 'forward'; task: string; signal: DecisionKind; message: object }
  | { kind: 'start'; task: string; input: object };

/** Temporal fails a workflow task that goes past 2,000 pending signals or children. */
const MAX_IN_FLIGHT = 100;
const MAX_CARRIED_BYTES = 64_000;

/** The orchestrator's signals to tasks, its starts of them, and orders to verify. What has not gone out is carried to the next run. */
export class Outbox {
  inFlight = 0;
  private readonly inTurn = oneAtATime();

  constructor(
    private readonly pool: string,
    readonly waiting: Errand[],
  ) {}

  add(errand: Errand): void {
    this.waiting.push(errand);
  }

  get canSend(): boolean {
    return this.waiting.length > 0 && this.inFlight < MAX_IN_FLIGHT;
  }

  get fitsInCarriedState(): boolean {
    return JSON.stringify(this.waiting).length <= MAX_CARRIED_BYTES;
  }

  send(onFailure: (errand: Errand) => void, obey: (order: Order) => Promise<void>): void {
    for (const errand of this.waiting.splice(0, MAX_IN_FLIGHT - this.inFlight)) {
      this.inFlight += 1;
      void (errand.kind === 'order' ? this.inTurn(() => obey(errand.order)) : this.run(errand))
        .catch(() => onFailure(errand))
        .finally(() => (this.inFlight -= 1));
    }
  }

  private async run(errand: Exclude<Errand, { kind: 'order' }>): Promise<void> {
    const signal = (task: string, name: string, message: object): Promise<void> =>
      getExternalWorkflowHandle(taskWorkflowId(this.pool, task)).signal(name, message);
    if (errand.kind === 'grant') await signal(errand.grant.task, SIGNAL.grant, errand.grant);
    else if (errand.kind === 'preempt')
      await signal(errand.lease.task, SIGNAL.preempt, { serial: errand.lease.serial, for: errand.for });
    else if (errand.kind === 'recall') await signal(errand.task, SIGNAL.recall, {});
    else if (errand.kind === 'forward') await signal(errand.task, errand.signal, errand.message);
    else if (errand.kind === 'monitor') await startChild('monitor', monitorOptions(this.pool, errand.target));
    else await startChild('task', childTask(this.pool, errand.task, errand.input));
  }
}

function monitorOptions(pool: string, target: string): ChildWorkflowOptions {
  const options = {
    taskQueue: controlQueue(pool),
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    staticSummary: `Watches the traffic of ${target}`,
  } as const;
  return { ...options, workflowId: monitorId(pool, target), parentClosePolicy: 'ABANDON' };
}
