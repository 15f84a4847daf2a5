/** The pool's machines, as their workers report them. A machine is a data folder. */
import { unitHash } from '../../scheduling/backoff.js';
import type { CodexModels } from '../../task/pricing.js';
import { canonicalJson } from '../../util/json.js';

/** Something that a machine cannot do for one repository. With `all`, it takes none of its work. */
export interface MachineFault {
  repo: string;
  stops: 'all' | 'forge';
  /** Completes a sentence that begins with the machine's name. */
  why: string;
}

/** What one worker says of itself. */
export interface WorkerReport {
  worker: string;
  /** What its file calls the machine. */
  name?: string;
  /** One that it polls for as long as it lives. */
  queue: string;
  control: boolean;
  agents: string[];
  models?: CodexModels;
  repos: string[];
  slots: number;
  faults: MachineFault[];
}

export interface KnownWorker {
  report: WorkerReport;
  sinceMs: number;
  isGone?: true;
}

export interface MachineState {
  site: string;
  name: string;
  drained: boolean;
  /** How often it has been resumed. Each time ends its rests. */
  resumes: number;
  seenAtMs: number | null;
  /** The newest last. */
  workers: KnownWorker[];
}

/** What a machine's workers read back from the orchestrator's memo. `reports` has a hash of each that is known. */
export interface MachineNotice extends Pick<MachineState, 'site' | 'name' | 'drained' | 'resumes'> {
  reports: number[];
  models?: CodexModels;
}

export interface WithMachines {
  machines?: MachineState[];
}

export const hashOf = (report: WorkerReport): number => unitHash(canonicalJson(report));

export const modelsOf = (sources: readonly { models?: CodexModels }[]): CodexModels =>
  Object.fromEntries(sources.flatMap(({ models = {} }) => Object.entries(models)));

export function noticesOf({ machines }: WithMachines): MachineNotice[] | undefined {
  return machines?.map(({ site, name, drained, resumes, workers }) => {
    const reports = workers.flatMap((one) => (one.isGone ? [] : hashOf(one.report)));
    return { site, name, drained, resumes, reports, models: modelsOf(workers.map(({ report }) => report)) };
  });
}

/** A worker that was killed is missed only after a while, so one that has taken its place speaks for it. */
export function latestWorkers({ workers }: MachineState): KnownWorker[] {
  return [...new Map(workers.map((one) => [one.report.queue, one])).values()];
}

export const liveReports = (machine: MachineState): WorkerReport[] =>
  latestWorkers(machine).flatMap(({ report, isGone }) => (isGone ? [] : report));

/** Where an agent was last served. */
export function homeOfAgent(pool: WithMachines, agent: string): (KnownWorker & { machine: MachineState }) | undefined {
  const serving = (pool.machines ?? []).flatMap((machine) =>
    machine.workers.flatMap((one) => (one.report.agents.includes(agent) ? { ...one, machine } : [])),
  );
  return serving.toSorted((a, b) => Number(!a.isGone) - Number(!b.isGone) || a.sinceMs - b.sinceMs).at(-1);
}

/** Why an agent cannot have a task of this repository, if it cannot. Of one that has no worker, nothing is known. */
export function whyNotOn(
  pool: WithMachines,
  { name, worker }: { name: string; worker: string | null },
  repo: string,
): string | undefined {
  const home = homeOfAgent(pool, name);
  if (!home) return worker === null ? undefined : 'its machine has not reported yet';
  const { machine, report } = home;
  if (!report.repos.includes(repo)) return `machine ${machine.name} does not have ${repo}`;
  const fault = report.faults.find((one) => one.repo === repo && one.stops === 'all');
  return fault && `machine ${machine.name} ${fault.why}`;
}
