/** What the pool makes of a worker's report, and of its silence. */
import { parseWorkerId } from '../../protocol/worker-id.js';
import { DAY } from '../../util/duration.js';
import { type Effect, note } from '../effects.js';
import { hashOf, liveReports, type WithMachines, type WorkerReport } from './machines.js';

const MAX_MACHINES = 100;
const MAX_WORKERS = 50;
const FORGET_AFTER_MS = 7 * DAY;

export function takeReport(pool: WithMachines, report: WorkerReport, nowMs: number): Effect[] {
  const id = parseWorkerId(report.worker);
  if (!id) return [];
  const { site } = id;
  const known = pool.machines?.find((one) => one.site === site);
  const others = (pool.machines ?? []).filter(
    (one) => one !== known && (one.drained || nowMs - (one.seenAtMs ?? nowMs) < FORGET_AFTER_MS || liveReports(one)[0]),
  );
  const before = known?.workers.find((one) => one.report.worker === report.worker && !one.isGone);
  if (before && hashOf(before.report) === hashOf(report)) return [];

  const wanted = report.name ?? id.host;
  const unique = `${wanted}-${site.slice(0, 4)}`;
  const name = known?.name === unique || others.some((one) => one.name === wanted) ? unique : wanted;
  const kept = (known?.workers ?? []).filter((one) => one !== before && !one.isGone);
  const workers = [...kept, { report, sinceMs: before?.sinceMs ?? nowMs }].toSorted((a, b) => a.sinceMs - b.sinceMs);
  const machine = { drained: false, resumes: 0, ...known, site, name, seenAtMs: nowMs };
  pool.machines = [...others, { ...machine, workers: workers.slice(-MAX_WORKERS) }].slice(-MAX_MACHINES);

  const faults = report.faults.map(({ why }) => `It ${why}.`);
  const news = faults.length > 0 || !before?.report.faults.length ? faults : ['It works again.'];
  const message = [`Machine ${name} ${before ? 'reports' : 'has a new worker'}.`, ...news].join(' ');
  return [note('monitor', 'machine', message, { machine: name, worker: report.worker })];
}

export function markSeen({ machines = [] }: WithMachines, worker: string, atMs: number): void {
  for (const machine of machines.filter(({ workers }) => workers.some(({ report }) => report.worker === worker)))
    machine.seenAtMs = Math.max(machine.seenAtMs ?? 0, atMs);
}

export function markGone({ machines = [] }: WithMachines, worker: string): Effect[] {
  return machines.flatMap(({ name, workers }) => {
    const known = workers.find(({ report, isGone }) => report.worker === worker && !isGone);
    if (!known) return [];
    known.isGone = true;
    return note('monitor', 'machine', `Machine ${name} has lost a worker.`, { machine: name, worker });
  });
}
