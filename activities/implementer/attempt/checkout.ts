import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Account } from '../../../core/agents/report.js';
import {
  conventionalSubject,
  withoutOwnTrailers,
  withSubject,
  withSummary,
  withTrailers,
} from '../../../core/review/commit-message.js';
import type { Work } from '../../../core/review/evidence.js';
import type { Assignment, ReadOnlyCheckout } from '../../../core/task/assignment.js';
import type { NamedRepo } from '../../../core/task/plan.js';
import { titleOf } from '../../../core/task/view.js';
import { YardError } from '../../../core/util/errors.js';
import { clip, listSome } from '../../../core/util/text.js';
import { instructionsAt } from '../../adapters/agents/instructions.js';
import type { Clone } from '../../adapters/git/clone.js';
import { patchOf } from '../../adapters/git/diff.js';
import type { Extent } from '../../adapters/git/worktree/working-copy.js';
import type { Owner, Saved } from '../../adapters/git/worktree/worktree.js';
import type { Machine } from '../../host/machine.js';
import { checkOutFailure, setUp, setupFailure } from '../../host/setup.js';
import type { ShellContext } from '../../host/shell.js';
import { worktreeAt } from '../../host/worktrees.js';
import { checkSetup } from '../../tester/check-run.js';
import { showPush } from '../../tester/fitness.js';
import type { BatchSeat } from './batch.js';
import { holdsLease } from './under-way.js';

/** A worktree that is ready for the agent. */
export interface Checkout {
  resumed: boolean;
  warning: string | undefined;
  /** Commits the files as they are to the attempt's ref. */
  save(extent: Extent, account?: Account): Promise<Saved>;
  saved: Work | null;
  isEmpty(work: Work): Promise<boolean>;
}

export async function checkOut(
  machine: Machine,
  assignment: Assignment,
  repo: NamedRepo,
  key: string,
  context: ShellContext & { seat: BatchSeat | undefined },
): Promise<Checkout> {
  const task = assignment.task.id;
  const clone = machine.clone(repo);
  const { foundation } = assignment;
  const tip = await unlessAborted(clone.startingPoint(task, foundation, repo.branch), context.signal);
  await unlessAborted(showPush(machine, repo.name), context.signal);
  const earlier = await unlessAborted(earlierWork(clone, assignment, tip), context.signal);
  const worktree = await worktreeAt(machine, repo, machine.workspaceOf(task, key));
  const start = earlier?.commit ?? tip;
  const warm = (await context.seat?.reuse(clone, start)) ?? false;
  const trusted = !earlier && !foundation;
  // If it works on the branch, the edits beneath have broken it.
  const checkBranch = async (): Promise<void> =>
    checkSetup(machine, repo, await clone.fetchBranch(repo.branch), context.signal);
  const broken = await worktree.checkOut(start, task, warm).catch(checkOutFailure);
  if (broken && trusted) throw setupFailure(broken);
  if (broken) await checkBranch();
  if (broken) throw new YardError('checkout_failed', broken.output);

  let warning: string | undefined;
  if (repo.setup !== undefined && !warm) {
    const failed = await setUp(machine, { task, repo, worktree, commit: start, trusted }, context);
    if (failed && trusted) throw setupFailure(failed);
    if (failed) {
      await checkBranch();
      warning = `The setup command "${repo.setup}" failed:\n${failed.output}`;
    }
    await worktree.disownSetup();
    // A submodule is checked out anew for each task, without what `setup` has built in it.
    if (!failed && worktree.submodules.length === 0) await context.seat?.setUpAt(start);
  }

  if (
    worktree.submodules.length > 0 &&
    (assignment.unfinished.length > 0 || assignment.previous?.outcome === 'cancelled')
  ) {
    const lost = `An earlier attempt was cut off. What it did in ${listSome(worktree.submodules)} was not saved.`;
    warning = [warning, lost].filter(Boolean).join('\n\n');
  }

  const owner: Owner = {
    format: 1,
    repo: repo.name,
    task,
    key,
    base: earlier?.base ?? tip,
    start,
    message: withTrailers(
      await commitMessageOf(clone, { ...assignment, previous: earlier ? assignment.previous : null }, tip),
      earlier ? await clone.commits.coAuthorsOf(earlier) : [],
    ),
  };
  await worktree.begin(owner);
  let shared: string | undefined;
  const checkout: Checkout = {
    resumed: earlier !== undefined,
    warning,
    saved: null,
    isEmpty: (work) => clone.isEmpty(work),
    async save(extent, { summary, question, declined } = {}) {
      const message =
        summary === undefined || question || declined ? owner.message : withSummary(owner.message, summary);
      const saved = await worktree.save({ ...owner, message }, context.secrets, extent);
      const work = (checkout.saved = saved.work);
      if (work.commit === shared || !clone.shares || (await holdsLease(machine.config.pool, assignment.grant)) !== true)
        return saved;
      // A push that fails is made again at the next save. A task that is told to stop waits for it only briefly.
      if (await unlessAborted(clone.share(task, work), context.signal, 5000).catch(() => false)) shared = work.commit;
      return saved;
    },
  };
  return checkout;
}

const MAX_DIFF_LENGTH = 150_000;

/** A checkout that has no owner, so that nothing in it is ever saved. There is a diff only for a review. */
export async function checkOutToRead(
  machine: Machine,
  { role, task, repo, branch, work }: ReadOnlyCheckout,
  dir: string,
): Promise<{ diff: string | null; instructions: string }> {
  const clone = machine.clone(repo);
  const commit = await clone.startingPoint(task, work, branch);
  await (await worktreeAt(machine, repo, dir)).checkOut(commit, task);
  const instructions = await instructionsAt(clone, work?.base ?? commit, work?.commit);
  if (role !== 'reviewer' || !work) return { diff: null, instructions };
  const { stdout } = await patchOf(clone, work);
  const rest = stdout.length > MAX_DIFF_LENGTH ? '\n[The diff is cut here. `git show` has all of it.]' : '';
  return { diff: clip(stdout, MAX_DIFF_LENGTH) + rest, instructions };
}

/** Stops waiting, `graceMs` after the signal. The work itself runs on, as git is not to be killed halfway. */
async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, graceMs = 0): Promise<T> {
  const settled = new AbortController();
  const abandon = async (): Promise<never> => {
    if (!signal.aborted) await once(signal, 'abort', { signal: settled.signal });
    await sleep(graceMs, undefined, { signal: settled.signal });
    throw signal.reason;
  };
  return Promise.race([work, abandon()]).finally(() => settled.abort());
}

/** The newest saved edits, moved onto the branch as it is now if they merge cleanly. */
async function earlierWork(clone: Clone, assignment: Assignment, tip: string): Promise<Work | undefined> {
  const { task } = assignment;
  const found = await clone.latestWork(task.id, assignment);
  if (!found || found.base === tip) return found;
  const merge = await clone.merge(found, tip);
  return merge.conflicts.length > 0 ? found : clone.rebase(task.id, found, tip, merge);
}

/** A message that an agent has written is kept. It is taken from its attempt's own commit, which no hook has added to. */
async function commitMessageOf(clone: Clone, { task, grant, previous }: Assignment, tip: string): Promise<string> {
  const trailers = [`Yardmaster-Task: ${task.id}`, `Yardmaster-Agent: ${grant.agent}`];
  const earlier = previous && (await clone.findWork(task.id, previous.key));
  if (earlier) return withTrailers(withoutOwnTrailers((await clone.commits.read(earlier.commit)).message), trailers);
  const title = titleOf(task);
  const message = [title, task.url, trailers.join('\n')].filter(Boolean).join('\n\n');
  return (await clone.commits.areConventional(tip)) ? withSubject(message, conventionalSubject(title)) : message;
}
