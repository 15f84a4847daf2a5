import { patched, startChild } from '@temporalio/workflow';
import { derivedId } from '../../../core/protocol/names.js';
import { isCodePlan } from '../../../core/task/plan.js';
import type { TaskStatus } from '../../../core/task/states.js';
import type { TaskView } from '../../../core/task/view.js';
import { rootMessageOf } from '../../../core/util/errors.js';
import { controlOnce } from '../../shared/control.js';
import { childTask } from '../child.js';
import { watchForLateMerge } from '../delivery/late-merge.js';
import type { Ending } from '../next.js';
import { repoRoles } from '../roles.js';
import type { RunWith } from '../run.js';

type Finishing = RunWith<'plan' | 'rounds' | 'dependencies' | 'pushes' | 'trouble'>;

const FOR_A_MINUTE = { scheduleToCloseTimeout: '1m', retry: { initialInterval: '500ms', maximumAttempts: 8 } } as const;

/** Records the end of a task, and undoes what it should not leave behind. Call it where it cannot be cancelled. */
export async function finish(run: Finishing, { to: ending, error }: Ending): Promise<TaskView> {
  const { state } = run;
  const { view, trail } = state;
  if (error) view.error = error;
  run.trouble.end('left');
  const hasLanded =
    ending !== 'succeeded' && ((await run.pushes.readBack(ending)) || (await settlePullRequest(run, ending)));
  const status = hasLanded ? 'succeeded' : ending;
  if (status === 'cancelled') view.error = state.cancellation;
  if (status !== 'succeeded') await compensate(run, status);
  state.enter(status, null);
  trail.note(
    'orchestrator',
    status,
    status === 'cancelled' ? state.cancellation.message : `The task ended as ${status}.`,
    { spend: view.spend },
  );
  if (status === 'succeeded') await remember(run);
  await tidy(run, ending === 'succeeded');
  return state.close();
}

/** The compensation is a task like any other, with its own retries and escalation. */
async function compensate({ task, state, plan: { now: plan } }: Finishing, status: TaskStatus): Promise<void> {
  const { view, trail, pool } = state;
  if (plan.compensate === null || !view.attempts.some(({ mayHaveActed }) => mayHaveActed)) return;
  const id = derivedId(task.id, `compensate${view.generation > 1 ? `.${view.generation}` : ''}`);
  const payload = { task: task.id, status, payload: task.payload ?? null, error: view.error, result: view.result };
  const input = { id, type: plan.compensate, title: `Compensate ${task.id}`, labels: task.labels, payload };
  const message = await startChild('task', childTask(pool, id, input)).then(
    () => `Started ${id} to undo it.`,
    (error: unknown) => `Did not start ${id}: ${rootMessageOf(error)}`,
  );
  trail.note('planner', 'compensation', message, { task: id });
}

/** Only an agent's own answer to the plain input is kept. If the ledger is down, a later task does the work again. */
async function remember({ task, state: { view }, plan, rounds }: Finishing): Promise<void> {
  if (plan.now.cache === null || view.attempts.length === 0 || rounds.notes.length > 0) return;
  await controlOnce('Ledger')
    .rememberResult({ task, plan: plan.now, result: view.result })
    .catch(() => undefined);
}

/**
 * Closes the pull request, unless the task is a dead letter, which can still be retried. Returns true if it turns out to
 * have been merged: the task has then delivered that round, whatever became of later ones.
 */
async function settlePullRequest(
  { task, state, plan: { now: plan } }: Finishing,
  ending: TaskStatus,
): Promise<boolean> {
  const { view, trail } = state;
  const { pullRequest } = view;
  if (!isCodePlan(plan) || !pullRequest) return false;
  const { number, url, work } = pullRequest;
  const roles = repoRoles(state.pool, plan, { summary: 'Close the pull request', ...FOR_A_MINUTE });
  const closes = ending !== 'dead-lettered';
  let isUnclosed = false;
  const landed = await state
    .saveAndWait(roles.leavePullRequest({ repo: plan.repo, number, closes }))
    .catch((error: unknown) => {
      isUnclosed = closes;
      trail.note('implementer', 'untidy', `${url} may still be open: ${rootMessageOf(error)}`);
      return null;
    });
  if (landed === null) {
    if (patched('late-merge'))
      await watchForLateMerge(state.pool, { task, generation: view.generation, plan, number, isUnclosed });
    return false;
  }
  const result = {
    commit: work.commit,
    ...(typeof landed === 'string' ? { branch: plan.repo.branch, head: landed } : landed),
  };
  const message = `${url} has been merged with ${work.commit.slice(0, 10)}, so the task is not ${ending}.`;
  trail.note('implementer', 'delivered', message, { ...result, undelivered: view.work?.commit });
  Object.assign(view, { result, work, error: null, diagnosis: null });
  state.enter('delivering', 'its end');
  return true;
}

/** If no worker is there to do it, some refs stay. That is untidy and loses nothing, so the task does not wait. */
async function tidy({ task, state, dependencies, ...run }: Finishing, delivered: boolean): Promise<void> {
  const plan = run.plan.now;
  if (!isCodePlan(plan) || (state.view.agent === null && !dependencies.base)) return;
  const roles = repoRoles(state.pool, plan, { summary: "Remove the task's refs", ...FOR_A_MINUTE });
  await state.saveAndWait(roles.tidy({ task: task.id, repo: plan.repo.name, delivered })).catch((error: unknown) => {
    state.trail.note('implementer', 'untidy', `Its refs were left: ${rootMessageOf(error)}`);
  });
}
