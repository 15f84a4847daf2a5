import { CancellationScope, patched } from '@temporalio/workflow';
import type { DeliveryRequest } from '../../../activities/implementer/delivery/landing.js';
import type { PullRequestDraft, PullRequestEnd } from '../../../activities/implementer/delivery/pull-requests.js';
import { pullRequestBody } from '../../../core/review/pull-request.js';
import { FAILURE } from '../../../core/task/assignment.js';
import { type CodePlan, isCodePlan, type Plan } from '../../../core/task/plan.js';
import { NEXT_STAGE } from '../../../core/task/view.js';
import type { Ending } from '../next.js';
import { repoRoles } from '../roles.js';
import type { TaskState } from '../state.js';

export const CLOSED: Ending = {
  to: 'rejected',
  error: { code: 'rejected', message: 'Its pull request was closed without being merged.' },
};

/** A forge may be down, or its rate limit reached, for longer than a fixed number of tries would last. */
const UNTIL_IT_ANSWERS = { initialInterval: '500ms', maximumInterval: '5m' } as const;

export class PullRequestDelivery {
  /** The number of a pull request that was merged with an earlier round of the work. */
  private mergedEarlier = 0;

  constructor(private readonly state: TaskState) {}

  /** Opens the task's pull request, or brings it up to date, and waits until something there calls for an answer. */
  async seeThrough(plan: CodePlan, request: DeliveryRequest, stacked: boolean): Promise<PullRequestEnd> {
    const { view, pool } = this.state;
    const last = view.pullRequest;
    const end = await this.propose(plan, {
      ...request,
      body: pullRequestBody(view),
      mark: `yardmaster ${pool} ${view.submittedAt} ${this.mergedEarlier}`,
      summary: view.summary,
      stacked,
      // Its branch is still ours after an earlier round was merged, but that pull request is not.
      known: last && { ...last, number: last.number === this.mergedEarlier ? 0 : last.number },
    });
    if (end.kind === 'merged-earlier') this.mergedEarlier = view.pullRequest?.number ?? 0;
    return end;
  }

  /** Runs a wait at a gate. `hasEnded` turns true if the task's pull request is merged or closed meanwhile. */
  async watchingDuring<T>(
    plan: Plan,
    wait: (hasEnded: () => boolean) => Promise<T>,
  ): Promise<{ value: T; hasEnded: boolean }> {
    const { view, pool } = this.state;
    const number = view.pullRequest?.number;
    let hasEnded = false;
    const scope = new CancellationScope();
    if (isCodePlan(plan) && number !== undefined && number !== this.mergedEarlier && patched('watch-at-gate')) {
      const watcher = repoRoles(pool, plan, {
        summary: `Monitor: watch pull request ${number}`,
        retry: UNTIL_IT_ANSWERS,
      });
      const watch = async (): Promise<void> => {
        await watcher.awaitPullRequest({ repo: plan.repo, number, orClosed: true });
        hasEnded = true;
      };
      scope.run(watch).catch(() => undefined);
    }
    try {
      return { value: await wait(() => hasEnded), hasEnded };
    } finally {
      scope.cancel();
    }
  }

  private async propose(plan: CodePlan, draft: PullRequestDraft): Promise<PullRequestEnd> {
    const { state } = this;
    state.enter('delivering', `its pull request to be opened, by a worker that has ${plan.repo.name}`);
    const opener = repoRoles(state.pool, plan, {
      summary: 'Implementer: open the pull request',
      cancellationType: 'WAIT_CANCELLATION_COMPLETED',
      // About six hours of tries. A limit in time would also count the wait for a machine that has the token.
      retry: { ...UNTIL_IT_ANSWERS, maximumAttempts: 80, nonRetryableErrorTypes: [FAILURE.trouble] },
    });
    const opened = await state.saveAndWait(opener.openPullRequest(draft));
    if (opened.kind !== 'open') return opened;

    const { pullRequest, replaced, machine } = opened;
    const { number, head, url } = (state.view.pullRequest = pullRequest);
    const message = `Proposed ${draft.work.commit.slice(0, 10)} ${machine ? `from machine ${machine} ` : ''}in ${url}`;
    state.trail.note('implementer', 'proposed', message, { number, head, machine });
    state.enter('proposed', `a person to merge or close ${url}`);
    const summary = `Monitor: watch pull request ${number}`;
    const watcher = repoRoles(state.pool, plan, { summary, retry: UNTIL_IT_ANSWERS });
    try {
      return await state.saveAndWait(watcher.watchPullRequest({ ...draft, known: pullRequest, replaced }));
    } finally {
      state.enter('delivering', NEXT_STAGE);
    }
  }
}
