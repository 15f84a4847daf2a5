/** The agent worker: a queue for each agent that is installed here, one for each repository, and one for the machine. */
import type { WorkerOptions } from '@temporalio/worker';
import type { RepoActivities } from '../activities/index.js';
import type { Machine } from '../activities/machine.js';
import { createDelivery } from '../activities/roles/delivery.js';
import { createImplementer } from '../activities/roles/implementer.js';
import { createPeer } from '../activities/roles/peer.js';
import type { Postbox } from '../activities/roles/postbox.js';
import { createPullRequests } from '../activities/roles/pull-requests.js';
import { createCodeReviewer } from '../activities/roles/reviewer.js';
import { createStacker } from '../activities/roles/stacker.js';
import { createCodeTester } from '../activities/roles/tester.js';
import { agentQueue, machineQueue, repoQueue } from '../core/names.js';
import type { Config } from '../core/schemas/config.js';
import { takesCode } from '../core/ticket.js';

/** Leases and `worker.checks` limit the work. These slots must not, or reading a log would wait for an agent. */
const UNHINDERED = { maxConcurrentActivityTaskExecutions: 2000, maxConcurrentActivityTaskPolls: 2 };

export function reposServed({ agents, repos }: Config, names: readonly string[]): string[] {
  return Object.entries(agents).some(([name, agent]) => names.includes(name) && takesCode(agent))
    ? Object.keys(repos)
    : [];
}

export function agentWorkers(machine: Machine, names: readonly string[], postbox: Postbox): WorkerOptions[] {
  const { pool, agents } = machine.config;
  const served = Object.entries(agents).filter(([name]) => names.includes(name));
  const forRepos: RepoActivities = {
    ...createCodeTester(machine),
    ...createCodeReviewer(machine),
    ...createDelivery(machine),
    ...createPullRequests(machine),
    ...createStacker(machine),
  };
  const repos = reposServed(machine.config, names);
  return [
    ...served.map(([name, settings]) => ({
      ...UNHINDERED,
      taskQueue: agentQueue(pool, name),
      activities: createImplementer(machine, settings, postbox),
    })),
    ...(repos.length > 0
      ? [{ ...UNHINDERED, taskQueue: machineQueue(pool, machine.site), activities: createPeer(machine) }]
      : []),
    ...repos.map((name) => ({
      ...UNHINDERED,
      taskQueue: repoQueue(pool, name),
      activities: forRepos,
    })),
  ];
}
