/** How the roles on an agent's or a repository's queue are called: with which timeouts, and how they are retried. */
import {
  type ActivityInterfaceFor,
  type ActivityOptions,
  proxyActivities,
  type RetryPolicy,
} from '@temporalio/workflow';
import type { AgentActivities, RepoActivities } from '../../activities/index.js';
import { agentQueue, type Duty, dutyQueue, repoQueue } from '../../core/protocol/names.js';
import type { RetryRules } from '../../core/schemas/policy.js';
import { type Assignment, FAILURE } from '../../core/task/assignment.js';
import type { CodePlan } from '../../core/task/plan.js';
import { toMs } from '../../core/util/duration.js';
import { repoActivities } from '../shared/repo-activities.js';

/** Shows the pool's backoff in the Web UI. The activity sets each actual delay, since the server adds no jitter. */
function retryPolicyOf(rules: RetryRules, maximumAttempts: number): RetryPolicy {
  return {
    initialInterval: Math.min(toMs(rules.initial), toMs(rules.max)),
    backoffCoefficient: rules.backoff === 'exponential' ? rules.factor : 1,
    maximumInterval: toMs(rules.max),
    maximumAttempts,
  };
}

/** The worker enforces each command's own time limit. This one only has to be longer than any of those. */
const NO_LIMIT = '365d';

export function agentRoles(
  pool: string,
  { plan, grant }: Assignment,
  attemptsLeft: number,
  options: ActivityOptions & { summary: string },
): ActivityInterfaceFor<AgentActivities> {
  return proxyActivities<AgentActivities>({
    taskQueue: agentQueue(pool, grant.agent),
    scheduleToStartTimeout: '10s',
    startToCloseTimeout: NO_LIMIT,
    heartbeatTimeout: toMs(plan.heartbeatTimeout),
    // The slot is given back only when the agent's processes are gone.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: {
      ...retryPolicyOf(plan.retry, Math.max(1, attemptsLeft)),
      // After these the old attempt may still be running, so the task has to take a new lease.
      nonRetryableErrorTypes: ['TemporalTimeout:Heartbeat', 'TemporalTimeout:StartToClose', FAILURE.workerLost],
    },
    ...options,
  });
}

/** A worker that dies is seldom the work's fault, so these get more tries than an agent. */
const REPO_ATTEMPTS = 8;

/** Any machine that has the repository takes the other roles, which only read or arrange commits. */
const DUTY_OF: Partial<Record<keyof RepoActivities, Duty>> = {
  test: 'checks',
  checkAhead: 'delivery',
  countSlots: 'delivery',
  probeRepo: 'delivery',
  sign: 'delivery',
  deliver: 'delivery',
  openPullRequest: 'forge',
  watchPullRequest: 'forge',
  awaitPullRequest: 'forge',
  leavePullRequest: 'forge',
};

export function repoRoles(
  pool: string,
  plan: CodePlan,
  options: ActivityOptions & { summary: string },
): ActivityInterfaceFor<RepoActivities> {
  const { name } = plan.repo;
  return repoActivities(pool, name, (role) => ({
    taskQueue: DUTY_OF[role] ? dutyQueue(pool, name, DUTY_OF[role]) : repoQueue(pool, name),
    startToCloseTimeout: NO_LIMIT,
    heartbeatTimeout: toMs(plan.heartbeatTimeout),
    // The workflow waits such trouble out, so that it can say why.
    retry: { ...retryPolicyOf(plan.retry, REPO_ATTEMPTS), nonRetryableErrorTypes: [FAILURE.trouble] },
    ...options,
  }));
}
