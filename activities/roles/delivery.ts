/** The Implementer's last step: landing an approved commit. */
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { failedChecks, type Finding, type Work } from '../../core/evidence.js';
import { branchOf } from '../../core/names.js';
import { listSome } from '../../core/text.js';
import type { Clone } from '../adapters/git/clone.js';
import { compareAndSwap, findObstruction, type Obstruction } from '../adapters/git/target.js';
import { journalled } from '../journal.js';
import type { Machine } from '../machine.js';
import { reclaimWorkspace } from '../workspace.js';
import { checkCommit, type Subject } from './tester.js';

export interface DeliveryRequest extends Subject {
  title: string;
  /** The policy's checks are not the ones that the work passed. */
  recheck: boolean;
}

export type DeliveryResult =
  | { kind: 'delivered'; branch: string; head: string }
  | ({ kind: 'blocked' } & Obstruction)
  | { kind: 'rejected'; message: string }
  /** The approved commit does not fit the branch as it is now. `work` is the same change, moved onto the branch. */
  | { kind: 'outdated'; findings: Finding[]; work: Work; conflicts: string[] };

export interface Delivery {
  /** Safe to repeat: it begins by looking whether the commit is there already. */
  deliver(request: DeliveryRequest): Promise<DeliveryResult>;
  awaitCleanTarget(subject: Subject): Promise<void>;
  tidy(ended: { task: string; repo: string; delivered: boolean }): Promise<void>;
}

export function createDelivery(machine: Machine): Delivery {
  return {
    deliver: (request) =>
      journalled(machine, async (signal) => {
        const clone = machine.clone(request.repo.name);
        await clone.obtain(request.task, request.work);
        if (request.repo.deliver === 'branch') return pushBranch(machine, clone, request, signal);
        return clone.deliveries.run(async () => {
          for (;;) {
            const result = await mergeOnce(machine, clone, request, signal);
            if (result) return result;
          }
        }, signal);
      }),

    awaitCleanTarget: ({ task, repo, work }) =>
      journalled(machine, async (signal) => {
        const clone = machine.clone(repo.name);
        await clone.obtain(task, work);
        for (
          let pauseMs = 250;
          await findObstruction(clone, repo.branch, work);
          pauseMs = Math.min(pauseMs * 1.1, 10_000)
        ) {
          await sleep(pauseMs, undefined, { signal }).catch(() => signal.throwIfAborted());
        }
      }),

    tidy: ({ task, repo, delivered }) =>
      journalled(machine, async () => {
        const prefix = basename(machine.workspaceOf(task, ''));
        for (const name of await readdir(machine.dirs.worktrees).catch(() => [])) {
          if (name.startsWith(prefix)) await reclaimWorkspace(machine, join(machine.dirs.worktrees, name));
        }
        await machine.clone(repo).release(task, delivered);
      }),
  };
}

async function pushBranch(
  machine: Machine,
  clone: Clone,
  request: DeliveryRequest,
  signal: AbortSignal,
): Promise<DeliveryResult> {
  const { task, work, recheck } = request;
  const branch = branchOf(task);
  const tip = async (): Promise<string | undefined> =>
    (await clone.remoteRefs(`refs/heads/${branch}`)).get(`refs/heads/${branch}`);
  const delivered: DeliveryResult = { kind: 'delivered', branch, head: work.commit };

  const before = await tip();
  if (before === work.commit) return delivered;
  if (before !== undefined) return { kind: 'rejected', message: `The branch ${branch} exists and holds other work.` };
  const findings = recheck ? failedChecks(await checkCommit(machine, request, work.commit, signal)) : [];
  if (findings.length > 0) return { kind: 'outdated', findings, work, conflicts: [] };

  signal.throwIfAborted();
  const refusal = await compareAndSwap(clone, branch, '', work.commit);
  if ((await tip()) === work.commit) return delivered;
  return { kind: 'rejected', message: refusal ?? `The push went through, but ${branch} does not hold the commit.` };
}

/** Returns nothing if the branch moved in the meantime, and the merge has to be made again. */
async function mergeOnce(
  machine: Machine,
  clone: Clone,
  request: DeliveryRequest,
  signal: AbortSignal,
): Promise<DeliveryResult | undefined> {
  const { task, repo, work, title } = request;
  const { branch } = repo;
  const base = await clone.fetchBranch(branch);
  if (await clone.isAncestor(work.commit, base)) return { kind: 'delivered', branch, head: base };
  const obstruction = await findObstruction(clone, branch, work);
  if (obstruction) return { kind: 'blocked', ...obstruction };

  const merge = base === work.base ? undefined : await clone.merge(work, base);
  const outdated = async (findings: Finding[], conflicts: string[] = []): Promise<DeliveryResult> => {
    const moved = merge ? await clone.rebase(task, work, base, merge) : work;
    await clone.share(task, moved);
    return { kind: 'outdated', findings, work: moved, conflicts };
  };
  if (merge?.conflicts.length) {
    const message = [
      `The change conflicts with ${branch} in ${listSome(merge.conflicts, 50)}.`,
      ...merge.messages.slice(0, 50),
      `Resolve each: text has conflict markers, other files have one side only. The change was commit ${work.commit}.`,
    ].join('\n');
    return outdated([{ rule: 'merge_conflict', effect: 'rework', message }], merge.conflicts.slice(0, 200));
  }
  // Merging would bring back the commits that were taken off the branch.
  if (merge && !(await clone.isAncestor(work.base, base))) {
    const message = `The history of ${branch} was rewritten. Check that the change still fits.`;
    return outdated([{ rule: 'base_rewritten', effect: 'rework', message }]);
  }

  const head = merge ? await clone.commit(merge.tree, [base, work.commit], `Merge ${task}: ${title}`) : work.commit;
  const failed = merge || request.recheck ? failedChecks(await checkCommit(machine, request, head, signal)) : [];
  if (failed.length > 0) {
    return outdated(
      failed.map((finding) => ({ ...finding, message: `On ${branch} as it is now: ${finding.message}` })),
    );
  }

  signal.throwIfAborted();
  const refusal = await compareAndSwap(clone, branch, base, head);
  const tip = await clone.fetchBranch(branch);
  if (await clone.isAncestor(work.commit, tip)) return { kind: 'delivered', branch, head: tip };
  if (refusal === undefined)
    return { kind: 'rejected', message: `The push went through, but ${branch} does not hold the commit.` };
  if (tip !== base || (await findObstruction(clone, branch, work))) return undefined;
  return { kind: 'rejected', message: refusal };
}
