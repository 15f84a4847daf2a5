import { CancellationScope, getExternalWorkflowHandle, sleep, workflowInfo } from '@temporalio/workflow';
import { backoffMs } from '../core/backoff.js';
import { orchestratorId } from '../core/names.js';

const PATIENCE = { backoff: 'exponential', initial: '200ms', factor: 2, max: '1m', jitter: 0.5 } as const;

/**
 * Carries a task's signals to the orchestrator, in order and for as long as it takes. They fail while the orchestrator
 * is missing or has had its 10,000 signals for the run, and a release that was dropped would leak a slot.
 */
export class Courier {
  private last: Promise<void> = Promise.resolve();

  constructor(private readonly pool: string) {}

  send(signal: string, message: object): void {
    const previous = this.last;
    this.last = CancellationScope.nonCancellable(async () => {
      await previous;
      for (let failure = 1; ; failure++) {
        try {
          return await getExternalWorkflowHandle(orchestratorId(this.pool)).signal(signal, message);
        } catch {
          const delayMs = backoffMs(PATIENCE, failure, workflowInfo().workflowId);
          await sleep(delayMs, { summary: 'The orchestrator did not take a signal' });
        }
      }
    });
  }

  /** A signal is lost if its sender ends first. */
  async delivered(): Promise<void> {
    for (let awaited; awaited !== this.last;) await (awaited = this.last);
  }
}
