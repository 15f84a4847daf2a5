/** The Implementer's last step: landing an approved commit. */
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { RepoWorker } from '../../../core/protocol/lookup.js';
import { branchOf } from '../../../core/protocol/names.js';
import type { Work } from '../../../core/review/evidence.js';
import { namesSshUser } from '../../../core/security/remote.js';
import type { NamedRepo } from '../../../core/task/plan.js';
import { SECOND } from '../../../core/util/duration.js';
import { messageOf, YardError } from '../../../core/util/errors.js';
import { type Clone, WorkElsewhere } from '../../adapters/git/clone.js';
import { compareAndSwap, findObstruction } from '../../adapters/git/target.js';
import { journalled } from '../../host/journal.js';
import type { Machine } from '../../host/machine.js';
import { reclaimWorkspace, removeWorkspace } from '../../host/workspace.js';
import { notYet } from '../../support/polling.js';
import type { Subject } from '../../tester/tester.js';
import {
  type DeliveryRequest,
  type DeliveryResult,
  fitOnto,
  type Landed,
  landedBefore,
  landedOn,
  notPushed,
  pushRejected,
} from './landing.js';

/** The merge is not the one that `checked` names, so what the train has checked no longer counts. */
export interface Moved {
  kind: 'moved';
}

export interface Delivery {
  /** Safe to repeat: it begins by looking whether the commit is there already. */
  deliver(request: DeliveryRequest): Promise<DeliveryResult | Moved>;
  /** Where the remote has the work, if it does. */
  findDelivery(subject: Subject): Promise<Landed | null>;
  awaitCleanTarget(subject: Subject): Promise<void>;
  tidy(ended: { task: string; repo: string; delivered: boolean }): Promise<void>;
  whoKeeps(repo: string): Promise<RepoWorker>;
}

export function createDelivery(machine: Machine): Delivery {
  return {
    deliver: (request) =>
      journalled(machine, async (signal) => {
        // An earlier try may have pushed before its worker died, also on the queue that this one came from.
        const { attempt, activityType } = Context.current().info;
        const progress = { mayHavePushed: attempt > 1 || activityType !== 'deliver', signal };
        try {
          await machine.clone(request.repo).obtain(request.task, request.work, 'delivery');
          const result = await (request.repo.deliver === 'branch' ? pushBranch : merge)(machine, request, progress);
          return result.kind === 'delivered' ? { ...result, machine: machine.membership.name } : result;
        } catch (error) {
          const isRemote = error instanceof YardError && error.code === 'remote_failed';
          throw isRemote && progress.mayHavePushed ? new YardError('push_unconfirmed', error.message) : error;
        }
      }),

    findDelivery: ({ repo, task, work }) =>
      journalled(machine, async () => {
        const clone = cloneAtOnce(machine, repo);
        // Only a machine that has the commit can tell a replay of it.
        await clone.obtain(task, work).catch((error: unknown) => {
          if (error instanceof WorkElsewhere) throw error;
        });
        const branch = repo.deliver === 'branch' ? branchOf(task) : repo.branch;
        return (await findOn(clone, work, branch)) ?? null;
      }),

    async whoKeeps(name) {
      const { shares, settings } = machine.clone(name);
      const { url, hooks, forge, sandbox } = settings;
      return {
        worker: machine.id,
        shares,
        remote: machine.config.policy.repos[name]?.remote,
        sshUrl: namesSshUser(url) ? url : undefined,
        hooks,
        forge: { kind: forge.kind, api: forge.api, repo: forge.repo },
        network: sandbox ? sandbox.network : undefined,
      };
    },

    awaitCleanTarget: ({ task, repo, work }) =>
      journalled(machine, async () => {
        const clone = machine.clone(repo.name);
        await clone.obtain(task, work, 'delivery');
        if (!(await findObstruction(clone, repo.branch, work))) return;
        throw notYet(
          'The working tree is not clean.',
          Math.min(250 * 1.2 ** Context.current().info.attempt, 30 * SECOND),
        );
      }),

    tidy: ({ task, repo, delivered }) =>
      journalled(machine, async () => {
        const prefix = basename(machine.workspaceOf(task, ''));
        for (const name of await readdir(machine.dirs.worktrees).catch(() => [])) {
          if (name.startsWith(prefix)) await reclaimWorkspace(machine, join(machine.dirs.worktrees, name));
        }
        await removeWorkspace(machine.conversationsOf(task));
        await machine.clone(repo).release(task, delivered);
      }),
  };
}

/** A task that is ending cannot wait for a machine that names another remote by now. */
function cloneAtOnce(machine: Machine, repo: NamedRepo): Clone {
  try {
    return machine.clone(repo);
  } catch (error) {
    throw ApplicationFailure.nonRetryable(messageOf(error));
  }
}

interface Pushing {
  signal: AbortSignal;
  mayHavePushed: boolean;
}

/** Undefined if the remote has no such branch. */
async function tipOf(clone: Clone, branch: string): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  const tip = (await clone.remoteRefs(ref)).get(ref);
  return tip === undefined || (await clone.has(tip)) ? tip : clone.fetchBranch(branch);
}

async function findOn(clone: Clone, work: Work, branch: string): Promise<Landed | undefined> {
  const tip = await tipOf(clone, branch);
  return tip === undefined ? undefined : landedOn(clone, work, branch, tip);
}

async function pushBranch(machine: Machine, request: DeliveryRequest, progress: Pushing): Promise<DeliveryResult> {
  const { task, repo, work } = request;
  const { signal } = progress;
  const [clone, branch] = [machine.clone(repo), branchOf(task)];

  const before = await tipOf(clone, branch);
  const earlier = before && (await landedOn(clone, work, branch, before));
  if (earlier) return { kind: 'delivered', ...earlier };
  if (before) return pushRejected(`The branch ${branch} exists and holds other work.`);
  const fit = await fitOnto(machine, request, work, signal);
  if (fit.kind !== 'fits') return fit;

  signal.throwIfAborted();
  progress.mayHavePushed = true;
  const refusal = await compareAndSwap(clone, branch, '', { ...work, commit: fit.head });
  const landed = await findOn(clone, work, branch);
  return landed ? { kind: 'delivered', ...landed } : notPushed(branch, refusal);
}

/** Tries again while the branch moves, and once more without a merge commit if the remote refuses that. */
async function merge(machine: Machine, request: DeliveryRequest, progress: Pushing): Promise<DeliveryResult | Moved> {
  const { repo, work, checked } = request;
  const { signal } = progress;
  const [clone, branch] = [machine.clone(repo), repo.branch];
  for (let linear = false; ;) {
    const base = await clone.fetchBranch(branch);
    const earlier = await landedOn(clone, work, branch, base);
    if (earlier) return { kind: 'delivered', ...earlier };
    const twice = await landedBefore(clone, request, base);
    if (twice) return twice;
    const obstruction = await findObstruction(clone, branch, work);
    if (obstruction) return { kind: 'blocked', ...obstruction };
    const merged = base === work.base ? undefined : await clone.merge(work, base);
    if (checked && !(await clone.sameTree(checked.tree, merged?.tree ?? work.commit))) return { kind: 'moved' };

    const fit = await fitOnto(machine, request, { base, linear, merged }, signal);
    if (fit.kind !== 'fits') return fit;

    signal.throwIfAborted();
    progress.mayHavePushed = true;
    const refusal = await compareAndSwap(clone, branch, base, { commit: fit.head, base });
    const tip = await clone.fetchBranch(branch);
    const landed = await landedOn(clone, work, branch, tip);
    if (landed && linear) clone.refusesMerges = true;
    if (landed) return { kind: 'delivered', ...landed, checks: fit.checks };
    if (refusal !== undefined && (tip !== base || (await findObstruction(clone, branch, work)))) continue;
    if (refusal === undefined || !fit.isMerge) return notPushed(branch, refusal);
    linear = true;
  }
}
