/**
 * The branch of a pull request, which people push to as well. A task's work stays one commit on its base, while the
 * branch only grows: by a commit for each round, on top of whatever is there.
 */
import { branchOf } from '../../../core/protocol/names.js';
import { APPROVED_TRAILER, ofLastRound, withTrailers } from '../../../core/review/commit-message.js';
import { conflictFinding, type Work } from '../../../core/review/evidence.js';
import type { PullRequest } from '../../../core/task/view.js';
import type { Clone } from '../../adapters/git/clone.js';
import { compareAndSwap } from '../../adapters/git/target.js';
import type { Machine } from '../../host/machine.js';
import { type DeliveryRequest, type DeliveryResult, fitOnto, notPushed, pushRejected } from './landing.js';

export interface Round extends DeliveryRequest {
  /** The work builds on predecessors, which may have been squashed since. */
  stacked: boolean;
  known: PullRequest | null;
}

/** What the branch has, as the task's work. */
export interface Taken {
  head: string;
  work: Work;
  /** Of the commits that people have added. */
  authors: string[];
}

export type Pushed = { kind: 'pushed'; head: string; replaced: string | null } | (DeliveryResult & { taken?: Taken });

/** The tips of the repository's branch and of the pull request's, which is empty if there is none. */
interface Tips {
  base: string;
  tip: string;
}

export class PullBranch {
  private readonly clone: Clone;
  private readonly name: string;

  constructor(
    private readonly machine: Machine,
    private readonly round: Round,
    private readonly signal: AbortSignal,
  ) {
    this.clone = machine.clone(round.repo);
    this.name = branchOf(round.task);
  }

  /** Safe to repeat. `merged` has the heads of the branch's earlier pull requests that were merged. */
  async push({ isOpen, merged }: { isOpen: boolean; merged: string[] }): Promise<Pushed> {
    const { clone, round } = this;
    for (;;) {
      const tips = await this.tips();
      const earlier = tips.tip && (await clone.commits.landedAs(round.work.commit, tips.tip));
      if (earlier) return { kind: 'pushed', head: earlier, replaced: null };

      const known = isOpen && (await this.canGrow(tips)) ? round.known : null;
      const made = await (known ? this.addRound(known, tips) : this.startAfresh(merged, tips));
      if (typeof made !== 'string') return made;
      if (made === tips.tip) return { kind: 'pushed', head: made, replaced: null };
      const refusal = await compareAndSwap(clone, this.name, tips.tip, { commit: made, base: tips.base });
      const tip = await this.tip();
      if (tip && (await clone.isAncestor(made, tip))) return { kind: 'pushed', head: made, replaced: tips.tip || null };
      // Otherwise a person was quicker.
      if (tip === tips.tip) return notPushed(this.name, refusal);
    }
  }

  /** For the next round to start from. Undefined if the branch has nothing but the last round. */
  async takeIn(): Promise<Taken | undefined> {
    const { known } = this.round;
    const tips = await this.tips();
    const differs = known && (await this.canGrow(tips)) && !(await this.clone.sameTree(tips.tip, known.work.commit));
    return differs ? this.workOn(known, tips) : undefined;
  }

  async conflicts(): Promise<boolean> {
    const { base, tip } = await this.tips();
    return tip !== '' && (await this.clone.mergeCommits(base, tip)).conflicts.length > 0;
  }

  private async tips(): Promise<Tips> {
    return { tip: await this.tip(), base: await this.clone.fetchBranch(this.round.repo.branch) };
  }

  private async tip(): Promise<string> {
    const { clone, name } = this;
    return (await clone.remoteRefs(`refs/heads/${name}`)).size > 0 ? clone.fetchBranch(name) : '';
  }

  /** Not once the history beneath it has been rewritten, as it would then keep the commits that were taken out. */
  private async canGrow({ base, tip }: Tips): Promise<boolean> {
    const { task, known, stacked } = this.round;
    if (!known || !tip) return false;
    await this.clone.obtain(task, known.work, 'delivery');
    return stacked || !(await this.clone.addsTo(known.work.base, [base]));
  }

  private async workOn(known: PullRequest, { base, tip }: Tips): Promise<Taken> {
    const { clone } = this;
    const fork = await clone.read(['merge-base', tip, base]);
    const coAuthors = await clone.commits.coAuthorsOf({ commit: tip, base });
    const commit = await clone.commits.squash(known.work, `${tip}^{tree}`, fork, coAuthors);
    const work = await clone.keepAs('taken', this.round.task, { commit, base: fork });
    await clone.share(this.round.task, work);
    const theirs = ['rev-list', '--no-commit-header', '--no-merges', '--format=%an', '--invert-grep'];
    const names = await clone.read([...theirs, '--grep=^Yardmaster-Task: ', tip, `^${base}`, `^${known.work.commit}`]);
    return { head: tip, work, authors: [...new Set(names.split('\n').filter(Boolean))] };
  }

  /** The work itself, to replace what an earlier pull request or round has left. */
  private async startAfresh(merged: string[], { base, tip }: Tips): Promise<string | DeliveryResult> {
    const { clone, round } = this;
    const safe = [base];
    for (const commit of [round.known?.head ?? '', ...merged]) if (await clone.has(commit)) safe.push(commit);
    // Merges of the base, as the button "Update branch" makes, are nobody's work.
    if (tip && (await clone.addsTo(tip, safe))) {
      const why = `The branch ${this.name} has commits that Yardmaster did not make, and a push would drop them.`;
      return pushRejected(`${why} Save them under another name, and delete the branch.`);
    }
    const fit = await this.fit(base, await clone.addsTo(round.work.base, [base]));
    return fit.kind === 'fits' ? fit.head : fit;
  }

  /** A forge merges with the branch as it is by then, so the work is `moved` onto it only where it has to be. */
  private fit(base: string, moved: boolean): ReturnType<typeof fitOnto> {
    const { machine, round, signal } = this;
    return fitOnto(machine, round, moved ? { base, squashed: round.stacked, linear: true } : round.work, signal);
  }

  /** The branch's next head, which has this round's change and all that people have pushed. */
  private async addRound(known: PullRequest, tips: Tips): Promise<string | Exclude<Pushed, { kind: 'pushed' }>> {
    const { clone, round, machine, signal } = this;
    const { commits } = clone;
    const { base, tip } = tips;
    const fork = await clone.read(['merge-base', tip, base]);
    const isAside =
      (await clone.addsTo(round.work.base, [base])) || !(await clone.isAncestor(known.work.base, round.work.base));
    const fit = await this.fit(base, isAside);
    if (fit.kind !== 'fits') return fit;
    const ownBase = isAside ? base : round.work.base;
    const onto = (await clone.isAncestor(ownBase, fork)) ? fork : ownBase;

    // Both sides have replaced the last round, which their histories do not show. These parents tell git so.
    const standIn = (tree: string, ...parents: string[]): Promise<string> =>
      commits.write({ tree, parents, message: 'A stand-in, for a merge' });
    const last = (await clone.isAncestor(known.work.base, tip))
      ? known.work.commit
      : await standIn((await clone.merge(known.work, fork)).tree, fork);
    const { tree, conflicts, messages } = await clone.mergeCommits(
      await standIn(`${tip}^{tree}`, tip, last),
      await standIn(`${fit.head}^{tree}`, last, ownBase),
    );

    if (conflicts.length > 0 || !(await clone.sameTree(tree, fit.head))) {
      const commit = await commits.squash(round.work, tree, onto);
      const work = await clone.keepAs('joined', round.task, { commit, base: onto });
      await clone.share(round.task, work);
      const findings = [
        conflictFinding('what a person has pushed to the pull request', conflicts, messages, round.work.commit),
      ];
      const both =
        conflicts.length > 0
          ? { kind: 'outdated' as const, findings, work, conflicts: conflicts.slice(0, 200) }
          : await fitOnto(machine, { ...round, work, recheck: true }, work, signal);
      if (both.kind === 'outdated') return { ...both, taken: await this.workOn(known, tips) };
      if (both.kind !== 'fits') return both;
    }
    return this.commit(tree, tip, onto === fork ? undefined : onto);
  }

  /** What has come from the repository's branch gets a commit of its own, so that the round's shows only the round. */
  private async commit(tree: string, tip: string, newBase: string | undefined): Promise<string> {
    const { clone } = this;
    const { commits } = clone;
    const { task, repo, work } = this.round;
    const update = newBase === undefined ? undefined : await clone.mergeCommits(tip, newBase);
    if (await clone.sameTree(tree, update?.tree ?? tip)) return tip;
    let parents = newBase === undefined ? [tip] : [tip, newBase];
    if (update?.conflicts.length === 0) {
      const message = `Merge branch '${repo.branch}' into ${this.name}\n\nYardmaster-Task: ${task}`;
      parents = [await commits.signed(await commits.write({ tree: update.tree, parents, message }))];
    }
    const trailers = [`Yardmaster-Task: ${task}`, `${APPROVED_TRAILER}: ${work.commit}`];
    const message = withTrailers(ofLastRound((await commits.read(work.commit)).message), trailers);
    return commits.signed(await commits.write({ tree, parents, message }));
  }
}
