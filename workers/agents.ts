/** The agent worker: a queue for each agent that is installed here, four for each repository, and one for the machine. */
import type { WorkerOptions } from '@temporalio/worker';
import type { Machine } from '../activities/host/machine.js';
import { createDelivery } from '../activities/implementer/delivery/delivery.js';
import { createPullRequests } from '../activities/implementer/delivery/pull-requests.js';
import { createTrain } from '../activities/implementer/delivery/train.js';
import { createImplementer } from '../activities/implementer/implementer.js';
import { createSigning } from '../activities/implementer/signing.js';
import { createStacking } from '../activities/implementer/stacking.js';
import { createTakeover } from '../activities/implementer/takeover.js';
import type { MachineActivities, RepoActivities } from '../activities/index.js';
import { createPeer } from '../activities/monitor/peer.js';
import { createRepoProbe, reportingTrouble } from '../activities/monitor/repo-probe.js';
import { createCodeReviewer } from '../activities/reviewer/reviewer.js';
import type { SignalBatcher } from '../activities/support/signal-batcher.js';
import { createCodeTester } from '../activities/tester/tester.js';
import { agentQueue, DUTIES, machineQueue, repoQueue } from '../core/protocol/names.js';
import { takesCode } from '../core/routing/needs.js';
import type { Config } from '../core/schemas/config.js';
import { dutyWorker } from './duties.js';

/** Leases and `worker.checks` limit the work. These slots must not, or reading a log would wait for an agent. */
const UNHINDERED = { maxConcurrentActivityTaskExecutions: 2000, maxConcurrentActivityTaskPolls: 2 };

/** A worker has the file's repositories if it is told to check them, or has an agent that edits code. */
export function reposServed({ agents, repos }: Config, names: readonly string[], checks = false): string[] {
  return checks || Object.entries(agents).some(([name, agent]) => names.includes(name) && takesCode(agent))
    ? Object.keys(repos)
    : [];
}

export class AgentQueues {
  private readonly served = new Set<string>();
  private readonly forRepos: RepoActivities;

  constructor(
    private readonly machine: Machine,
    private readonly signals: SignalBatcher,
  ) {
    this.forRepos = {
      ...createCodeTester(machine),
      ...createCodeReviewer(machine),
      ...createDelivery(machine),
      ...createTrain(machine),
      ...createPullRequests(machine),
      ...createSigning(machine),
      ...createStacking(machine),
      ...createTakeover(machine),
      ...createRepoProbe(machine),
    };
  }

  /** The workers that these agents and repositories need, less those that it has given before. */
  newFor(agents: readonly string[], repos: readonly string[]): WorkerOptions[] {
    const { machine, served, forRepos } = this;
    const { pool } = machine.config;
    const own: MachineActivities = {
      ...createPeer(machine),
      runRole: (repo, role, request) => Reflect.apply(reportingTrouble(machine, repo, forRepos)[role], null, [request]),
    };
    const always = [
      ...agents.map((name) => ({
        taskQueue: agentQueue(pool, name),
        activities: createImplementer(machine, name, this.signals),
      })),
      ...(repos.length > 0 ? [{ taskQueue: machineQueue(pool, machine.site), activities: own }] : []),
      ...repos.map((name) => ({
        taskQueue: repoQueue(pool, name),
        activities: reportingTrouble(machine, name, forRepos),
      })),
    ];
    const wanted = [
      ...always.map((options) => ({ ...UNHINDERED, ...options })),
      ...repos.flatMap((name) => DUTIES.map((duty) => dutyWorker(machine, forRepos, name, duty))),
    ].filter(({ taskQueue }) => !served.has(taskQueue));
    for (const { taskQueue } of wanted) served.add(taskQueue);
    return wanted;
  }
}
