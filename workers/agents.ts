/** The agent worker: a queue for each agent that is installed here, and one for each repository. */
import type { WorkerOptions } from '@temporalio/worker';
import type { RepoActivities } from '../activities/index.js';
import type { Machine } from '../activities/machine.js';
import { createDelivery } from '../activities/roles/delivery.js';
import { createImplementer } from '../activities/roles/implementer.js';
import { createCodeReviewer } from '../activities/roles/reviewer.js';
import { createCodeTester } from '../activities/roles/tester.js';
import { agentQueue, repoQueue } from '../core/names.js';

/** Leases and `worker.checks` limit the work. These slots must not, or reading a log would wait for an agent. */
const UNHINDERED = { maxConcurrentActivityTaskExecutions: 2000, maxConcurrentActivityTaskPolls: 2 };

export function agentWorkers(machine: Machine, names: readonly string[]): WorkerOptions[] {
  const { pool, agents, repos } = machine.config;
  const served = Object.entries(agents).filter(([name]) => names.includes(name));
  const forRepos: RepoActivities = {
    ...createCodeTester(machine),
    ...createCodeReviewer(machine),
    ...createDelivery(machine),
  };
  const editsCode = served.some(([, { kind }]) => kind !== 'http');
  return [
    ...served.map(([name, settings]) => ({
      ...UNHINDERED,
      taskQueue: agentQueue(pool, name),
      activities: createImplementer(machine, settings),
    })),
    ...(editsCode ? Object.keys(repos) : []).map((name) => ({
      ...UNHINDERED,
      taskQueue: repoQueue(pool, name),
      activities: forRepos,
    })),
  ];
}
