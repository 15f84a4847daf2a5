/** The machines in words: each of them, and the work that none of them can do. */
import { parseWorkerId } from '../../protocol/worker-id.js';
import type { InForce } from '../../schemas/policy.js';
import { isoTime } from '../../util/duration.js';
import { clip } from '../../util/text.js';
import type { Trouble } from '../health/troubles.js';
import {
  homeOfAgent,
  latestWorkers,
  liveReports,
  type MachineState,
  type WithMachines,
  type WorkerReport,
} from './machines.js';

export interface FleetMachine {
  name: string;
  /** `resting` while there is a repository of which it takes no work. */
  state: 'ready' | 'resting' | 'drained' | 'offline';
  drained: boolean;
  /** What it cannot do, and why. */
  faults: string[];
  control: boolean;
  agents: string[];
  repos: string[];
  checkSlots: number;
  release: string | null;
  /** Up to two minutes behind. Null if it has not been heard of since the orchestrator was rebuilt. */
  lastSeen: string | null;
}

export function machinesOf(pool: WithMachines): FleetMachine[] {
  const views = (pool.machines ?? []).map((machine): FleetMachine => {
    const { name, drained, seenAtMs } = machine;
    const live = liveReports(machine);
    const reports = live.length > 0 ? live : latestWorkers(machine).map(({ report }) => report);
    const all = <T>(part: (report: WorkerReport) => T[]): T[] => [...new Set(reports.flatMap(part))];
    const rests = all(({ faults }) => faults).some(({ stops }) => stops === 'all');
    return {
      name,
      state: live.length === 0 ? 'offline' : drained ? 'drained' : rests ? 'resting' : 'ready',
      drained,
      faults: live.length === 0 ? [] : all(({ faults }) => faults.map(({ why }) => `Machine ${name} ${why}.`)),
      control: live.some(({ control }) => control),
      agents: all(({ agents }) => agents).filter((agent) => homeOfAgent(pool, agent)?.machine === machine),
      repos: all(({ repos }) => repos),
      checkSlots: Math.max(0, ...all(({ slots }) => [slots])),
      release: parseWorkerId(reports.at(-1)?.worker ?? '')?.version ?? null,
      lastSeen: seenAtMs === null ? null : isoTime(seenAtMs),
    };
  });
  return views.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** Where some machine has a repository, and yet none checks it or delivers its pull requests. */
export function gapsOf({ machines = [], policy }: WithMachines & InForce): Trouble[] {
  return Object.entries(policy.repos).flatMap(([repo, { deliver }]) => {
    const serving = machines.flatMap((machine) =>
      liveReports(machine).flatMap((report) => (report.repos.includes(repo) ? { machine, report } : [])),
    );
    const reasons = serving.map(({ machine, report }) => whyIdle(machine, report, repo, deliver === 'pr'));
    if (serving.length === 0 || reasons.includes(undefined)) return [];
    const waits = serving.some(({ machine, report }) => !whyIdle(machine, report, repo, false))
      ? 'pull requests'
      : 'checks';
    const message = `The ${waits} of ${repo} wait, as no machine takes them: ${[...new Set(reasons)].join('; ')}.`;
    const since = isoTime(Math.max(...serving.flatMap(({ machine }) => machine.workers.map(({ sinceMs }) => sinceMs))));
    return { owner: 'machine', subject: `the ${waits} of ${repo}`, message: clip(message, 600), since };
  });
}

function whyIdle(machine: MachineState, report: WorkerReport, repo: string, needsForge: boolean): string | undefined {
  const fault = report.faults.find((one) => one.repo === repo && (needsForge || one.stops === 'all'));
  const why = machine.drained ? 'is drained' : report.slots === 0 ? 'has worker.checks: 0' : fault?.why;
  return why && `${machine.name} ${why}`;
}
