/** A worker's watch on its own machine. What it finds goes to its log, and through the orchestrator to everyone. */
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { diskFault } from '../../activities/host/disk.js';
import type { Machine } from '../../activities/host/machine.js';
import type { SignalBatcher } from '../../activities/support/signal-batcher.js';
import { SIGNAL } from '../../core/protocol/messages.js';
import { messageOf, succeeds, systemCodeOf } from '../../core/util/errors.js';
import { clip } from '../../core/util/text.js';
import { inTransaction, type Ledger } from '../../ledger/database.js';
import type { Log } from '../telemetry/telemetry.js';
import type { Trackers } from '../trackers.js';

const LOOK_INTERVAL_MS = 2000;

/** Each says what is wrong, if anything is. */
type Checks = Record<string, () => Promise<string | undefined> | string | undefined>;

export async function keepHealthy(
  machine: Machine,
  { ledger, signals, trackers }: { ledger?: Ledger; signals: SignalBatcher; trackers?: Trackers },
  stopped: AbortSignal,
  say: Log,
): Promise<void> {
  const { dataDir } = machine.config;
  const checks: Checks = {
    'the disk': () => diskFault(dataDir)?.message,
    'the processor': slowness(machine, stopped),
    ...(ledger && { 'the ledger': () => (diskFault(dataDir) ? undefined : ledgerFault(ledger)) }),
    ...trackers?.checks,
  };
  const watch = async ([name, check]: [string, Checks[string]]): Promise<void> => {
    const subject = `${name} of ${hostname()}`;
    // The orchestrator may still hold what an earlier worker found, so the first look is told whatever it shows.
    let [wasFaulty, isSaid, told] = [false, false, ''];
    while (await sleep(LOOK_INTERVAL_MS, true, { signal: stopped }).catch(() => false)) {
      const fault = await check();
      // Twice in a row, as another writer holds the ledger's lock for a moment now and then.
      const message = wasFaulty ? fault : undefined;
      wasFaulty = fault !== undefined;
      if (isSaid !== (message !== undefined))
        say(message ? `warning: ${message}` : `Nothing waits for ${subject} any more.`);
      isSaid = message !== undefined;
      const state = isSaid ? 'found' : 'mended';
      if (state === told || (wasFaulty && !isSaid)) continue;
      const notice = { subject, from: machine.id, state, owner: 'machine', message: message && clip(message, 600) };
      if (await succeeds(signals.post([{ signal: SIGNAL.trouble, message: notice }]))) told = state;
    }
  };
  await Promise.all(Object.entries(checks).map(watch));
}

function ledgerFault(ledger: Ledger): Promise<string | undefined> {
  return inTransaction(ledger, async () => undefined).catch((error: unknown) => {
    const why = messageOf(error) || systemCodeOf(error);
    return `The ledger cannot be written (${why}). New tasks and merges wait for it, and go on by themselves.`;
  });
}

const NAPS = 4;
const NAP_MS = 250;
/** A machine that is slow off and on is one trouble, and not one for each time. */
const CALM_LOOKS = 10;

/** A process that gets little of the processor wakes late from every nap, or takes long over little work. */
function slowness({ membership }: Machine, stopped: AbortSignal): () => Promise<string | undefined> {
  let last = { loop: performance.eventLoopUtilization(), cpu: process.cpuUsage() };
  let [wasSlow, looksToGo] = [false, 0];
  return async () => {
    let lateNaps = 0;
    for (let nap = 0; nap < NAPS && !stopped.aborted; nap++) {
      const startMs = performance.now();
      await sleep(NAP_MS);
      lateNaps += Number(performance.now() - startMs > 3 * NAP_MS);
    }
    const { active } = performance.eventLoopUtilization(last.loop);
    const { user, system } = process.cpuUsage(last.cpu);
    last = { loop: performance.eventLoopUtilization(), cpu: process.cpuUsage() };
    const isStarved = active > 1000 && (user + system) / 1000 < active / 6;
    const isSlow = lateNaps > NAPS / 2 || isStarved;
    looksToGo = isSlow && (wasSlow || looksToGo > 0) ? CALM_LOOKS : looksToGo - 1;
    wasSlow = isSlow;
    return isSlow || looksToGo > 0
      ? `Machine ${membership.name} is slow: its worker gets little of the processor. Work goes on, but everything takes longer.`
      : undefined;
  };
}
