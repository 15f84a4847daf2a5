import type { Moved } from '../../../activities/implementer/delivery/delivery.js';
import type { Checked, DeliveryResult } from '../../../activities/implementer/delivery/landing.js';
import type { Taken } from '../../../activities/implementer/delivery/pull-branch.js';
import type { PullRequestEnd } from '../../../activities/implementer/delivery/pull-requests.js';
import type { Subject } from '../../../activities/tester/tester.js';
import { COMMIT_HOOKS, LANDED_BEFORE } from '../../../core/review/evidence.js';
import { type CodePlan, isCodePlan } from '../../../core/task/plan.js';
import { listSome } from '../../../core/util/text.js';
import { throughMergeQueue } from '../delivery/merge-queue.js';
import { CLOSED } from '../delivery/pull-request.js';
import { redo, watchingForClash } from '../dependencies/conflicts.js';
import { awaitTheirLanding } from '../dependencies/predecessors.js';
import { AGAIN, escalation, type Next, repoRemoved } from '../next.js';
import { repoRoles } from '../roles.js';
import { type RunWith, takeDirections, type TaskRun } from '../run.js';

/** An approval covers these. New checks only have to pass. */
const termsOf = ({ repo, approval }: CodePlan): unknown => [
  repo.remote,
  repo.deliver,
  repo.branch,
  repo.protected,
  repo.reviewer,
  approval,
];
const checksOf = ({ repo }: CodePlan): unknown => [repo.setup, repo.checks];

/** Lands the approved commit. A job has nothing to land: its result is the delivery. */
export async function deliver(run: Omit<TaskRun, 'checkout'>): Promise<Next> {
  const { task, state, dependencies, pullRequest } = run;
  const { view, trail } = state;
  if (task.repo === undefined) return { to: 'succeeded' };
  const { value: detour, clash } =
    dependencies.undelivered.length > 0
      ? await watchingForClash(run, (isClashing) => awaitTheirLanding(run, isClashing))
      : { value: await awaitTheirLanding(run, () => false), clash: undefined };
  if (detour) return detour;
  if (clash) return (await redo(run, clash)) ?? AGAIN;
  await run.plan.refresh();
  const { now: plan, verifiedUnder } = run.plan;
  if (!isCodePlan(plan) || !view.work) return repoRemoved(task);

  const changed = (part: (rules: CodePlan) => unknown): boolean =>
    !verifiedUnder || JSON.stringify(part(verifiedUnder)) !== JSON.stringify(part(plan));
  if (changed(termsOf)) {
    trail.note('planner', 'terms-changed', 'The policy has changed the terms of its review.');
    return { to: 'testing' };
  }

  const subject = { task: task.id, repo: plan.repo, work: view.work };
  const hasHooks = view.evidence?.checks.some(({ command }) => command === COMMIT_HOOKS);
  const again =
    view.audit.some(({ event, data }) => event === 'escalated' && data?.code === LANDED_BEFORE) || undefined;
  const request = { ...subject, title: view.title, recheck: changed(checksOf), hasHooks, again };
  const land = (checked?: Checked): Promise<DeliveryResult | Moved> => run.pushes.push(plan, { ...request, checked });
  const ways = {
    branch: land,
    merge: () => throughMergeQueue(state, plan, subject, land),
    pr: () => pullRequest.seeThrough(plan, request, !dependencies.isEmpty),
  };
  const delivery = await ways[plan.repo.deliver]();
  return delivery.kind === 'moved' ? AGAIN : follow(run, plan, subject, delivery);
}

/** The next round starts from the pull request as it is, with what people have pushed to it. */
function takeIn({ state: { view, trail }, rounds }: RunWith<'rounds'>, { head, work, authors }: Taken): void {
  Object.assign(view, { work, pullRequest: view.pullRequest && { ...view.pullRequest, head, work } });
  if (authors.length === 0) return;
  const who = listSome(authors);
  trail.note('person', 'amended', `Took in what ${who} pushed to the pull request.`, { by: who, commit: head });
  rounds.reply([`The work now has commits that ${who} pushed to its pull request. Keep what they did.`]);
}

async function follow(
  run: Omit<TaskRun, 'checkout'>,
  plan: CodePlan,
  subject: Subject,
  delivery: PullRequestEnd,
): Promise<Next> {
  const { state, rounds } = run;
  const { view, trail } = state;
  if (delivery.taken) takeIn(run, delivery.taken);
  switch (delivery.kind) {
    case 'delivered': {
      const { kind, checks, taken, machine, ...landed } = delivery;
      const result = { commit: subject.work.commit, ...landed };
      const replay = landed.replayedAs === undefined ? '' : `, replayed as ${landed.replayedAs.slice(0, 10)},`;
      const { remote } = plan.repo;
      view.result = result;
      const message = `Delivered ${result.commit.slice(0, 10)}${replay} to ${result.branch}${remote === undefined ? '' : ` at ${remote}`}, and read it back${machine ? ` on machine ${machine}` : ''}.${checks?.length ? ' Its merge passed the checks.' : ''}`;
      trail.note('implementer', 'delivered', message, { ...result, remote, checks, machine });
      return { to: 'succeeded' };
    }
    case 'blocked': {
      const why = `${delivery.checkout} has ${plan.repo.branch} checked out, with uncommitted changes in ${listSome(delivery.paths)}`;
      trail.note('implementer', 'delivery-waits', `${why}.`);
      state.enter('delivering', `a clean working tree: ${why}. Commit or stash them`);
      const options = { summary: 'Wait for a clean working tree', retry: { maximumInterval: '1m' } } as const;
      await state.saveAndWait(repoRoles(state.pool, plan, options).awaitCleanTarget(subject));
      return AGAIN;
    }
    case 'stuck':
      return { to: 'escalated', problem: delivery.problem };
    case 'merged-earlier':
      return escalation(
        'merged_earlier',
        `${view.pullRequest?.url} was merged before this round, and does not have it.`,
      );
    case 'closed':
      return CLOSED;
    case 'changes-requested':
      for (const { id, by, note } of delivery.reviews) {
        trail.note('person', 'rework', `${by} requested changes: ${note}`, { by, review: id });
        if (view.pullRequest) view.pullRequest.answered = [...view.pullRequest.answered, id];
        takeDirections(run, { by, note });
      }
      rounds.begin([]);
      return { to: 'queued' };
    case 'outdated': {
      const { work, conflicts, findings } = delivery;
      Object.assign(view, { work, tested: null });
      if (conflicts.length > 0) rounds.markConflict(work, conflicts);
      trail.note('implementer', 'not-delivered', findings[0]?.message ?? 'Outdated.');
      return { to: 'queued', findings };
    }
  }
}
