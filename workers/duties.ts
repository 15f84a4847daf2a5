/** The queues of a repository that a machine takes from only while it is fit for them: checks, deliveries and the forge. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { SlotPermit, WorkerOptions } from '@temporalio/worker';
import type { Machine } from '../activities/host/machine.js';
import type { RepoActivities } from '../activities/index.js';
import { reportingTrouble } from '../activities/monitor/repo-probe.js';
import { leaveToOthers } from '../activities/support/polling.js';
import { passedOn } from '../activities/tester/fitness.js';
import { type Duty, dutyQueue } from '../core/protocol/names.js';

const LOOK_INTERVAL_MS = 250;
const UNUSED = { type: 'fixed-size', numSlots: 2 } as const;

export function dutyWorker(machine: Machine, roles: RepoActivities, repo: string, duty: Duty): WorkerOptions {
  const { membership } = machine;
  // A poll that is under way cannot be called back, so what it brings is passed on.
  const refuseIfUnfit = async (): Promise<void> => {
    await membership.refresh().catch(() => undefined);
    const why = membership.whyNot(repo, duty);
    if (!why) return;
    const refusal = passedOn(machine, why);
    leaveToOthers(refusal.message);
    throw refusal;
  };
  // Checks wait in the queue until some machine has room, so a big machine takes more of them than a small one.
  let taken = 0;
  const isFull = (): boolean => duty === 'checks' && taken >= machine.checkSlots;
  return {
    taskQueue: dutyQueue(machine.config.pool, repo, duty),
    activities: reportingTrouble(machine, repo, roles, refuseIfUnfit),
    maxConcurrentActivityTaskPolls: 1,
    tuner: {
      // The SDK polls only with a slot in hand.
      activityTaskSlotSupplier: {
        type: 'custom',
        async reserveSlot(_, signal): Promise<SlotPermit> {
          while (isFull() || membership.whyNot(repo, duty))
            await sleep(LOOK_INTERVAL_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
          taken += 1;
          return {};
        },
        tryReserveSlot: () => null,
        markSlotUsed: () => undefined,
        releaseSlot: () => void (taken -= 1),
      },
      workflowTaskSlotSupplier: UNUSED,
      localActivityTaskSlotSupplier: UNUSED,
      nexusTaskSlotSupplier: UNUSED,
    },
  };
}
