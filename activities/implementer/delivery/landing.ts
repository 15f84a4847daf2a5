/** Whether approved work still fits its branch, which every way of delivering has to ask. */
import { branchOf } from '../../../core/protocol/names.js';
import {
  baseFailure,
  type CheckResult,
  conflictFinding,
  failedChecks,
  type Finding,
  LANDED_BEFORE,
  type Work,
} from '../../../core/review/evidence.js';
import type { Problem } from '../../../core/util/errors.js';
import type { Clone } from '../../adapters/git/clone.js';
import type { Merge } from '../../adapters/git/merge.js';
import type { Obstruction } from '../../adapters/git/target.js';
import type { Machine } from '../../host/machine.js';
import { checkCommit, type Subject } from '../../tester/tester.js';

export interface DeliveryRequest extends Subject {
  title: string;
  /** The policy's checks are not the ones that the work passed. */
  recheck: boolean;
  /** The work's message has passed commit hooks, which that of a merge commit might not. */
  hasHooks?: boolean;
  /** From a check ahead of its turn in the merge queue. */
  checked?: Checked;
  /** A person has said to land it, although the branch has another commit of this task. */
  again?: boolean;
}

export interface Checked {
  tree: string;
  results: CheckResult[];
}

export interface Landed {
  branch: string;
  head: string;
  /** The commit that has the change, if that is not the approved one. */
  replayedAs?: string;
}

/** Where the work is, if the branch at `head` has it. */
export async function landedOn(
  clone: Clone,
  { commit }: Work,
  branch: string,
  head: string,
): Promise<Landed | undefined> {
  const landed = (await clone.has(commit)) ? await clone.commits.landedAs(commit, head) : undefined;
  return landed === undefined ? undefined : { branch, head, ...(landed !== commit && { replayedAs: landed }) };
}

export type DeliveryResult =
  | ({ kind: 'delivered'; /** Those that were run on the merge. */ checks?: string[]; machine?: string } & Landed)
  | ({ kind: 'blocked' } & Obstruction)
  /** It needs a person, and the approval holds. */
  | { kind: 'stuck'; problem: Problem & { cause?: string } }
  /** The approved commit does not fit the branch as it is now. `work` is the same change, moved onto the branch. */
  | { kind: 'outdated'; findings: Finding[]; work: Work; conflicts: string[] };

/** A pool that is restored from a backup does again what it did after that, and its agents make other commits. */
export async function landedBefore(
  clone: Clone,
  { task, repo, again }: DeliveryRequest,
  tip: string,
): Promise<DeliveryResult | undefined> {
  const trailer = `--grep=^Yardmaster-Task: ${task.replaceAll('.', '\\.')}$`;
  const commit = again ? '' : await clone.read(['rev-list', '--since=30.days.ago', '--max-count=1', trailer, tip]);
  const message = `${repo.branch} has commit ${commit.slice(0, 10)} of a task with this id. If that is this task's work, reject it. To land this commit as well, retry.`;
  return commit === '' ? undefined : { kind: 'stuck', problem: { code: LANDED_BEFORE, message } };
}

export const pushRejected = (message: string): DeliveryResult => ({
  kind: 'stuck',
  problem: { code: 'push_rejected', message },
});

/**
 * The commit that brings the work into `base`, checked if it is not the one that was tested, or else what is in the
 * way. `squashed` allows for a history beneath the work that has reached the branch under other commit ids. With
 * `linear`, the work is replayed on the base even if nothing else speaks against a merge commit.
 */
export async function fitOnto(
  machine: Machine,
  request: DeliveryRequest,
  {
    base,
    squashed = false,
    linear = false,
    merged,
  }: { base: string; squashed?: boolean; linear?: boolean; merged?: Merge },
  signal: AbortSignal,
): Promise<{ kind: 'fits'; head: string; isMerge: boolean; checks: string[] } | DeliveryResult> {
  const { task, repo, work, title } = request;
  const { branch } = repo;
  const clone = machine.clone(repo);
  const merge = base === work.base ? undefined : (merged ?? (await clone.merge(work, base)));
  const outdated = async (findings: Finding[], conflicts: string[] = []): Promise<DeliveryResult> => {
    const moved = merge ? await clone.rebase(task, work, base, merge) : work;
    await clone.share(task, moved);
    return { kind: 'outdated', findings, work: moved, conflicts };
  };
  if (merge?.conflicts.length) {
    return outdated(
      [conflictFinding(branch, merge.conflicts, merge.messages, work.commit)],
      merge.conflicts.slice(0, 200),
    );
  }
  // Merging would bring back the commits that were taken off the branch.
  if (merge && !squashed && (await clone.commits.hasUnlanded(work.base, base))) {
    const message = `The history of ${branch} was rewritten. Check that the change still fits.`;
    return outdated([{ rule: 'base_rewritten', effect: 'rework', message }]);
  }

  // The user may have begun to sign since the work was offered.
  const isUnsigned = await clone.commits.lacksSignature(work.commit);
  const isMerge = merge !== undefined && !linear && !isUnsigned && (await takesMergeCommit(clone, request, base));
  const message = `Merge branch '${branchOf(task)}'\n\n${title}`;
  let head = work.commit;
  if (isMerge) head = await clone.commits.write({ tree: merge.tree, parents: [base, work.commit], message });
  else if (merge || isUnsigned) head = await clone.commits.replay(work, merge?.tree ?? `${head}^{tree}`, base);
  const { checked } = request;
  const earlier = checked && (await clone.sameTree(checked.tree, head)) ? checked.results : undefined;
  const check = (): Promise<CheckResult[]> => checkCommit(machine, request, { commit: head, base, earlier }, signal);
  const checks = earlier?.every(({ passed }) => passed) ? earlier : merge || request.recheck ? await check() : [];
  const where = merge ? `On ${branch} as it is now: ` : '';
  const failed = failedChecks(checks).map((finding) => ({ ...finding, message: where + finding.message }));
  if (failed.length > 0) return outdated(failed);
  const problem = baseFailure(repo.name, checks);
  if (problem) return { kind: 'stuck', problem };
  const signed = head === work.commit ? head : await clone.commits.signed(head);
  return { kind: 'fits', head: signed, isMerge, checks: checks.map(({ command }) => command) };
}

/**
 * Not where there are rules for commits, as only the work's own message is known to meet them. Nor where the branch lacks
 * a commit beneath the work, which a merge would bring in beside its replay.
 */
async function takesMergeCommit(clone: Clone, { work, hasHooks }: DeliveryRequest, base: string): Promise<boolean> {
  if (hasHooks || clone.refusesMerges || (await clone.user()).get('merge.ff') === 'only') return false;
  return !(await clone.addsTo(work.base, [base])) && !(await clone.commits.areConventional(base));
}

/** For a branch that has been read back after a push, and lacks the commit. */
export function notPushed(branch: string, refusal: string | undefined): DeliveryResult {
  return pushRejected(refusal ?? `The push went through, but ${branch} does not hold the commit.`);
}
