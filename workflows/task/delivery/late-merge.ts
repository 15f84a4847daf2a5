/** A pull request can be reopened and merged after its task has ended. The record then has to say so. */
import { setCurrentDetails, startChild, workflowInfo } from '@temporalio/workflow';
import { poolOf } from '../../../core/protocol/names.js';
import type { AdmittedTask, StartDirections } from '../../../core/task/assignment.js';
import type { CodePlan } from '../../../core/task/plan.js';
import { succeeds } from '../../../core/util/errors.js';
import { childTask } from '../child.js';
import { repoRoles } from '../roles.js';

const WATCHED_FOR = '30d';

interface Leftover {
  task: AdmittedTask;
  generation: number;
  plan: CodePlan;
  number: number;
  /** The task could not close it, as the forge or every machine with its token was away. */
  isUnclosed?: boolean;
}

/** Starts the watch, which outlives the task. */
export async function watchForLateMerge(pool: string, leftover: Leftover): Promise<void> {
  const { task, generation, number } = leftover;
  await succeeds(
    startChild(lateMerge, {
      args: [leftover],
      workflowId: `${pool}/late-merge/${task.id}/${generation}`,
      parentClosePolicy: 'ABANDON',
      staticSummary: `Watches whether pull request ${number} is merged after all`,
    }),
  );
}

/** The task's next generation asks the forge for itself, and does nothing but record the answer. */
export async function lateMerge({ task, generation, plan, number, isUnclosed }: Leftover): Promise<void> {
  const pool = poolOf(workflowInfo());
  setCurrentDetails(`It gives up after ${WATCHED_FOR}.`);
  const watcher = repoRoles(pool, plan, {
    summary: `Monitor: watch pull request ${number}`,
    scheduleToCloseTimeout: WATCHED_FOR,
    retry: { maximumInterval: '1h' },
  });
  if (isUnclosed) await succeeds(watcher.leavePullRequest({ repo: plan.repo, number, closes: true }));
  if (!(await succeeds(watcher.awaitPullRequest({ repo: plan.repo, number, orClosed: false })))) return;
  const directions: StartDirections = { generation: generation + 1, by: 'the forge', merged: true };
  const options = { ...childTask(pool, task.id, task), workflowIdReusePolicy: 'ALLOW_DUPLICATE' } as const;
  // It fails if a person has retried the task, which then sees the merge itself.
  await succeeds(startChild('task', { ...options, args: [task, directions] }));
}
