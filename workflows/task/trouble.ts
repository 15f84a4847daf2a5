/** How a task waits out a fault of its repository: without a slot, and at no cost to its attempts. */
import { ActivityFailure, ApplicationFailure, isCancellation, type RetryPolicy, sleep } from '@temporalio/workflow';
import { SIGNAL } from '../../core/protocol/messages.js';
import type { Trouble, TroubleNotice } from '../../core/routing/health/troubles.js';
import { backoffMs } from '../../core/scheduling/backoff.js';
import { FAILURE } from '../../core/task/assignment.js';
import { isCodePlan } from '../../core/task/plan.js';
import type { Problem } from '../../core/util/errors.js';
import { clause } from '../../core/util/text.js';
import { interruptible } from '../shared/interrupt.js';
import type { Timetable } from './lease/timetable.js';
import { AGAIN, type Next, type Resumable } from './next.js';
import type { CurrentPlan } from './plan.js';
import { repoRoles } from './roles.js';
import type { TaskState } from './state.js';

/** Each time adds to the task's history. */
const MAX_TIMES = 200;
/** A fault that is over within this many looks, or does not come back this many times, is no news. */
const QUIET_TRIES = 4;
const LOOKS = { initialInterval: '1s', backoffCoefficient: 1.5, maximumInterval: '1m' } as const;

export class RepoTrouble {
  /** How often in a row the stage has met a fault that a look at the repository did not show. */
  private times = 0;
  private isReported = false;

  constructor(
    private readonly state: TaskState,
    private readonly repo: string,
    private readonly plan: Readonly<CurrentPlan>,
  ) {}

  async waitOut(problem: Problem, at: Resumable, timetable: Readonly<Timetable>): Promise<Next> {
    const { state, repo } = this;
    if (++this.times > MAX_TIMES) {
      this.end('left');
      return { to: 'escalated', problem };
    }
    const reason = clause(problem.message, 400);
    state.trail.note('monitor', 'repository-waits', `Waits for repository ${repo}: ${reason}.`, { code: problem.code });
    state.enter(
      at,
      `${problem.code === 'machine_rests' ? `a machine to take ${repo}` : `repository ${repo} to work again`}: ${reason}`,
    );
    const alarms = at === 'preparing' || at === 'queued' ? [timetable.deadline] : [];
    const { cause } = await state.saveAndWait(interruptible(() => this.untilMended(problem, reason), { alarms }));
    if (cause) return timetable.missDeadline();
    timetable.restartWait();
    await this.plan.refresh();
    return AGAIN;
  }

  /** `mended` when the stage has got past it. */
  end(how: 'mended' | 'left'): void {
    if (this.isReported) this.tell({ state: how });
    Object.assign(this, { times: 0, isReported: false });
  }

  private async untilMended({ code }: Problem, reason: string): Promise<void> {
    const { state, repo, times } = this;
    const plan = this.plan.now;
    const report = (): void => {
      this.isReported = true;
      const message = `Repository ${repo} does not work, and its tasks wait until it does: ${reason}.`;
      this.tell({ state: 'found', owner: 'repository', message });
    };
    if (times >= QUIET_TRIES) report();
    if (times > 1 || !isCodePlan(plan))
      await sleep(backoffMs(plan.retry, times, state.view.id), { summary: 'Back off' });
    if (!isCodePlan(plan)) return;

    const probe = {
      repo: plan.repo,
      policyVersion: plan.policyVersion,
      withSetup: code === 'setup_failed',
      withSigning: code === 'signing_failed',
    };
    const look = (retry: RetryPolicy): Promise<void> =>
      repoRoles(state.pool, plan, { summary: `Monitor: wait for ${repo} to work`, retry }).probeRepo(probe);
    try {
      await look({ ...LOOKS, maximumAttempts: QUIET_TRIES });
    } catch (error) {
      if (isCancellation(error)) throw error;
      report();
      await look(LOOKS);
      this.end('mended');
    }
  }

  private tell(news: Pick<TroubleNotice, 'state'> & Partial<Trouble>): void {
    this.state.outbox.send(SIGNAL.trouble, { ...news, subject: `repository ${this.repo}`, from: this.state.view.id });
  }
}

/** The fault that a repository's role has failed with, if it is not the work's. */
export function troubleIn({ cause }: ActivityFailure): Problem | undefined {
  const isTrouble = cause instanceof ApplicationFailure && cause.type === FAILURE.trouble;
  return isTrouble ? { code: String(cause.details?.[0]), message: cause.message } : undefined;
}
