/** A task's pushes to its remote. One that gave no answer may still have gone through. */
import { ActivityFailure, patched, type RetryPolicy } from '@temporalio/workflow';
import type { Moved } from '../../../activities/implementer/delivery/delivery.js';
import type { DeliveryRequest, DeliveryResult } from '../../../activities/implementer/delivery/landing.js';
import type { CodePlan } from '../../../core/task/plan.js';
import type { TaskStatus } from '../../../core/task/states.js';
import { rootMessageOf } from '../../../core/util/errors.js';
import { repoRoles } from '../roles.js';
import type { TaskState } from '../state.js';
import { troubleIn } from '../trouble.js';

export class Pushes {
  private unconfirmed: { plan: CodePlan; request: DeliveryRequest } | undefined;

  constructor(private readonly state: TaskState) {}

  async push(plan: CodePlan, request: DeliveryRequest): Promise<DeliveryResult | Moved> {
    const { state } = this;
    state.enter('delivering', `its delivery, by a worker that has ${plan.repo.name}`);
    const summary = `Implementer: deliver by ${plan.repo.deliver}`;
    // A cancel waits for the answer, because a push that went through cannot be called cancelled.
    const roles = repoRoles(state.pool, plan, { summary, cancellationType: 'WAIT_CANCELLATION_COMPLETED' });
    try {
      const result = await state.saveAndWait(roles.deliver(request));
      this.unconfirmed = undefined;
      return result;
    } catch (error) {
      const code = error instanceof ActivityFailure ? troubleIn(error)?.code : undefined;
      // A machine may pass on what another had begun.
      if (code === undefined || ['push_unconfirmed', 'machine_rests', 'temporal_unreachable'].includes(code))
        this.unconfirmed = { plan, request };
      throw error;
    }
  }

  /** For a task that is about to end otherwise. Returns true if its commit turns out to be there. */
  async readBack(ending: TaskStatus): Promise<boolean> {
    if (!this.unconfirmed || !patched('read-back')) return false;
    const { state } = this;
    const { plan, request } = this.unconfirmed;
    const { work } = request;
    state.enter(
      'delivering',
      `the remote of ${plan.repo.name} to say whether its push went through, before it can end`,
    );
    // The remote is waited for. Any other error would never pass.
    const retry: RetryPolicy = {
      initialInterval: '500ms',
      maximumInterval: '1m',
      nonRetryableErrorTypes: ['YardError'],
    };
    const roles = repoRoles(state.pool, plan, { summary: 'Implementer: read the push back', retry });
    const found = await state.saveAndWait(roles.findDelivery(request)).catch((error: unknown) => {
      state.trail.note('implementer', 'untidy', `Its push could not be read back: ${rootMessageOf(error)}`);
      return null;
    });
    if (!found) return false;
    const result = { commit: work.commit, ...found };
    const message = `The push of ${work.commit.slice(0, 10)} to ${found.branch} went through, so the task is not ${ending}.`;
    state.trail.note('implementer', 'delivered', message, { ...result, remote: plan.repo.remote });
    Object.assign(state.view, { result, work, error: null, diagnosis: null });
    return true;
  }
}
