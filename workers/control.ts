/** The control worker: workflows, the roles that need no checkout, and the ledger. */
import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { createChangeRoles } from '../activities/change/change-roles.js';
import { createPolicyTarget } from '../activities/change/policy-target.js';
import { createTrafficTarget } from '../activities/change/traffic-target.js';
import type { ControlActivities, NotifyActivities, PoolActivities } from '../activities/index.js';
import { createMonitor } from '../activities/monitor/monitor.js';
import { researcher } from '../activities/monitor/researcher.js';
import { answerReader } from '../activities/planner/answers.js';
import { createDependencies } from '../activities/planner/dependencies.js';
import { createMergeQueue } from '../activities/planner/merge-queue.js';
import { createPlanner } from '../activities/planner/planner.js';
import { createRivals } from '../activities/planner/rivals.js';
import { createSpecialist } from '../activities/planner/specialist.js';
import { jobReviewer } from '../activities/reviewer/reviewer.js';
import { createArchivist } from '../activities/support/archivist.js';
import { createNotifier } from '../activities/support/notifier.js';
import { createRecorder, type EntryListener } from '../activities/support/recorder.js';
import type { SignalBatcher } from '../activities/support/signal-batcher.js';
import { createVerifier } from '../activities/support/verifier.js';
import { jobTester } from '../activities/tester/tester.js';
import type { Session } from '../client/connection/session.js';
import { controlQueue, orchestratorQueue } from '../core/protocol/names.js';
import type { Config } from '../core/schemas/config.js';
import type { Ledger } from '../ledger/database.js';
import { presentConsoleUrl } from './server/console-address.js';
import { sleeperSinks } from './upkeep/sleepers.js';

/**
 * The SDK takes a stack trace of every promise that a workflow makes, and maps it to the source, which costs more than
 * the workflow itself. So workflows have no stack traces, unless YARDMASTER_DEBUG is set.
 */
export function workflowCode(encrypts: boolean): string {
  const code = readFileSync(new URL('../workflow-bundle.js', import.meta.url), 'utf8');
  const settings = [
    !process.env.YARDMASTER_DEBUG && 'Error.stackTraceLimit = 0;',
    encrypts && 'globalThis.YARDMASTER_ENCRYPTS = true;',
  ];
  // At the end of the bundle's own code, so that the source map still fits.
  return code.replace(/\n(?=\/\/# sourceMappingURL=[^\n]*\n?$)/, `\n${settings.filter(Boolean).join('')}\n`);
}

/** It is given no `Machine`, and so no way to a repository or an agent. `tag` marks the processes of its notifiers. */
export function controlWorkers(
  config: Config,
  tag: string,
  ledger: Ledger,
  session: Session,
  signals: SignalBatcher,
  onEntries: EntryListener,
): WorkerOptions[] {
  const { pool } = config;
  const shared = { ...createRecorder(ledger, onEntries), ...createVerifier(ledger) };
  const notifier = createNotifier(config, tag, ledger, (workflowId) => session.link(workflowId));
  const forTasks: ControlActivities & NotifyActivities = {
    ...shared,
    ...signals,
    ...createPlanner(ledger),
    ...createChangeRoles(ledger),
    ...createPolicyTarget(ledger, config),
    ...createTrafficTarget(ledger),
    ...createSpecialist(ledger),
    ...createDependencies(ledger),
    ...createMergeQueue(ledger),
    ...createRivals(ledger),
    ...createArchivist(ledger, () => presentConsoleUrl(config)),
    ...answerReader,
    ...jobTester,
    ...jobReviewer,
    ...researcher,
    ...notifier,
  };
  const forPool: PoolActivities = { ...shared, ...createMonitor(pool) };
  const workflows = {
    workflowBundle: { code: workflowCode(session.cipher.isOn) },
    // After a kill, each workflow first waits this long for the worker that had it cached.
    stickyQueueScheduleToStartTimeout: '1s',
  } as const;
  return [
    {
      ...workflows,
      taskQueue: controlQueue(pool),
      activities: forTasks,
      sinks: sleeperSinks(session.client),
      maxCachedWorkflows: 1000,
      // With more at once, each waits so long that it misses the sticky timeout, and is replayed behind any backlog.
      maxConcurrentWorkflowTaskExecutions: 12,
      maxConcurrentWorkflowTaskPolls: 8,
      maxConcurrentActivityTaskPolls: 2,
    },
    // A worker of its own, so that a flood of tasks cannot push the orchestrator out of the cache.
    {
      ...workflows,
      taskQueue: orchestratorQueue(pool),
      activities: forPool,
      maxCachedWorkflows: 10,
      maxConcurrentWorkflowTaskExecutions: 4,
      maxConcurrentWorkflowTaskPolls: 4,
      maxConcurrentActivityTaskPolls: 2,
    },
  ];
}
