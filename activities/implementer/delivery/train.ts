/** Checks a task's merge before its turn to land has come, on top of the tasks that are ahead of it. */
import QuickLRU from 'quick-lru';
import type { CheckResult } from '../../../core/review/evidence.js';
import { checksFor } from '../../../core/review/paths.js';
import type { Car, Part } from '../../../core/review/train.js';
import type { Clone } from '../../adapters/git/clone.js';
import type { Merge } from '../../adapters/git/merge.js';
import { journalled } from '../../host/journal.js';
import type { Machine } from '../../host/machine.js';
import { leaveToOthers } from '../../support/polling.js';
import { runChecks } from '../../tester/check-run.js';
import { rememberPass, type Subject } from '../../tester/tester.js';
import type { Checked } from './landing.js';

export interface Train {
  countSlots(): Promise<NonNullable<Car['machine']>>;
  /** Null if the merge conflicts. Whose fault a failure is, is found out when the task's turn has come. */
  checkAhead(request: Subject & { behind: Part[] }): Promise<Checked | null>;
}

export function createTrain(machine: Machine): Train {
  /** Each car makes the merges of all those ahead of it. */
  const merges = new QuickLRU<string, Promise<Merge>>({ maxSize: 500 });
  const merge = (clone: Clone, { work }: Part, tree: string): Promise<Merge> => {
    const key = `${clone.dir} ${tree} ${work.base} ${work.commit}`;
    const made = merges.get(key) ?? clone.merge(work, tree);
    merges.set(key, made);
    made.catch(() => merges.delete(key));
    return made;
  };

  return {
    countSlots: async () => ({ site: machine.site, slots: machine.checks.size }),

    checkAhead: ({ task, repo, work, behind }) =>
      journalled(machine, async (signal) => {
        const clone = machine.clone(repo);
        const { checks: slots } = machine;
        if (slots.held >= slots.size && (await clone.hasPeer())) leaveToOthers('This machine has no free slot.');
        await clone.obtain(task, work, 'delivery');
        const tip = await clone.fetchBranch(repo.branch);
        let tree = await clone.read(['rev-parse', `${tip}^{tree}`]);
        for (const part of behind) {
          await clone.obtain(part.task, part.work, 'delivery');
          if (await clone.commits.landedAs(part.work.commit, tip)) continue;
          const merged = await merge(clone, part, tree);
          if (merged.conflicts.length === 0) ({ tree } = merged);
        }
        const own = await merge(clone, { task, work }, tree);
        if (own.conflicts.length > 0) return null;

        const ahead = await clone.commits.write({ tree, parents: [tip], message: 'What is ahead in the merge queue' });
        const commit = await clone.commits.squash(work, own.tree, (await clone.sameTree(tree, tip)) ? tip : ahead);
        const commands = checksFor(repo, await clone.changedPaths(work.base, work.commit));
        const run = (): Promise<CheckResult[]> =>
          runChecks(machine, { task, repo, commit, trusted: false, commands }, signal);
        const first = commands.length > 0 ? await slots.run(run, signal) : [];
        // With no sandbox, runs share this machine's ports. A failure counts only if the run had the machine to itself.
        const counts = clone.settings.sandbox !== false || first.every(({ passed }) => passed);
        const results = counts ? first : await slots.runAlone(run, signal);
        if (results.every(({ passed }) => passed)) rememberPass(repo, own.tree, commands);
        return { tree: own.tree, results };
      }),
  };
}
