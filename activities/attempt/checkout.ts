import type { Assignment } from '../../core/assignment.js';
import { YardError } from '../../core/errors.js';
import type { Work } from '../../core/evidence.js';
import type { NamedRepo } from '../../core/plan.js';
import { titleOf } from '../../core/view.js';
import type { Clone } from '../adapters/git/clone.js';
import { type Owner, Worktree } from '../adapters/git/worktree.js';
import type { Machine } from '../machine.js';
import { runShell, type ShellContext } from '../workspace.js';
import type { BatchSeat } from './batch.js';

/** A worktree that is ready for the agent. */
export interface Checkout {
  resumed: boolean;
  warning: string | undefined;
  /** Commits the files as they are to the attempt's ref. */
  save(): Promise<Work>;
  isEmpty(work: Work): Promise<boolean>;
}

export async function checkOut(
  machine: Machine,
  assignment: Assignment,
  repo: NamedRepo,
  key: string,
  context: ShellContext & { superseded: () => boolean; seat: BatchSeat | undefined },
): Promise<Checkout> {
  const task = assignment.task.id;
  const clone = machine.clone(repo.name);
  const tip = await clone.fetchBranch(repo.branch);
  const earlier = await earlierWork(clone, assignment, tip);
  const worktree = new Worktree(clone, machine.workspaceOf(task, key));
  const start = earlier?.commit ?? tip;
  const warm = (await context.seat?.reuse(clone, start)) ?? false;
  await worktree.checkOut(start, warm);

  let warning: string | undefined;
  if (repo.setup !== undefined && !warm) {
    const setup = await runShell(machine, repo, repo.setup, context);
    if (!setup.passed) warning = `The setup command "${repo.setup}" failed:\n${setup.output}`;
    // If earlier edits may have broken it, only the agent can mend them.
    if (warning !== undefined && !earlier) throw new YardError('setup_failed', warning);
    await worktree.disownSetup();
    if (setup.passed) await context.seat?.setUpAt(start);
  }

  const owner: Owner = {
    format: 1,
    repo: repo.name,
    task,
    key,
    base: earlier?.base ?? tip,
    message: messageOf(assignment),
  };
  await worktree.begin(owner);
  return {
    resumed: earlier !== undefined,
    warning,
    isEmpty: (work) => clone.isEmpty(work),
    async save() {
      const { work, changed } = await worktree.save(owner);
      if (changed && !context.superseded()) await clone.share(task, work);
      return work;
    },
  };
}

/** The newest saved edits, moved onto the branch as it is now if they merge cleanly. */
async function earlierWork(
  clone: Clone,
  { task, work, unfinished }: Assignment,
  tip: string,
): Promise<Work | undefined> {
  let found: Work | undefined;
  for (const key of unfinished) found ??= await clone.findWork(task.id, key);
  found ??= work ?? undefined;
  if (!found) return undefined;
  await clone.obtain(task.id, found);
  if (await clone.isEmpty(found)) return undefined;
  if (found.base === tip) return found;
  const merge = await clone.merge(found, tip);
  return merge.conflicts.length > 0 ? found : clone.rebase(task.id, found, tip, merge);
}

function messageOf({ task, grant }: Assignment): string {
  const trailers = [`Yardmaster-Task: ${task.id}`, `Yardmaster-Agent: ${grant.agent}`];
  return [titleOf(task), task.url, trailers.join('\n')].filter(Boolean).join('\n\n');
}
