/** Keeps the orchestrator told of what this worker serves, and this worker told of whether its machine is drained. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Machine } from '../../activities/host/machine.js';
import type { SignalBatcher } from '../../activities/support/signal-batcher.js';
import { SIGNAL } from '../../core/protocol/messages.js';
import { hashOf, type WorkerReport } from '../../core/routing/machines/machines.js';
import { codexModels } from '../../core/task/pricing.js';
import { inBatches } from '../../core/util/batches.js';
import type { Log } from '../telemetry/telemetry.js';

export type Served = Pick<WorkerReport, 'queue' | 'control' | 'agents' | 'repos'>;

const LOOK_INTERVAL_MS = 2000;
const MAX_FAULTS = 20;

/** Returns after its first look, so that a worker says what it lacks before it says that it is ready. */
export async function keepPresent(
  machine: Machine,
  { served, signals }: { served: Readonly<Served>; signals: SignalBatcher },
  stopped: AbortSignal,
  say: Log,
): Promise<void> {
  const { membership, config } = machine;
  let said: string[] = [];
  const look = async (): Promise<void> => {
    await membership.refresh();
    const { repos, ...rest } = served;
    const faults = repos.flatMap((repo) => membership.faultsOf(repo)).slice(0, MAX_FAULTS);
    const now = faults.map(({ why }) => why);
    for (const why of now) if (!said.includes(why)) say(`warning: This machine ${why}.`);
    if (said.length > 0 && now.length === 0) say('This machine takes all of its work again.');
    said = now;

    const slots = repos.length > 0 ? machine.checkSlots : 0;
    const models = codexModels(config.agents, served.agents);
    const report: WorkerReport = {
      worker: machine.id,
      name: config.worker.name,
      ...rest,
      models,
      repos,
      slots,
      faults,
    };
    if (membership.own?.reports.includes(hashOf(report)) || stopped.aborted) return;
    await signals.post([{ signal: SIGNAL.machine, message: report }]);
  };
  const inTurn = inBatches<void>(() => look().catch(() => undefined));
  membership.onChange = inTurn;
  const keepLooking = async (): Promise<void> => {
    while (await sleep(LOOK_INTERVAL_MS, true, { signal: stopped }).catch(() => false)) await inTurn();
  };
  await inTurn();
  void keepLooking();
}
