/** One run of the checks, or of the commit hooks, on a fresh checkout. */
import { randomUUID } from 'node:crypto';
import type { CheckResult, Work } from '../../core/review/evidence.js';
import type { NamedRepo } from '../../core/task/plan.js';
import { redactSecrets } from '../adapters/secrets/secret-scan.js';
import { Secrets } from '../adapters/secrets/secrets.js';
import { diskFault } from '../host/disk.js';
import type { Machine } from '../host/machine.js';
import { checkOutFailure, setUp, setupFailure } from '../host/setup.js';
import { runShell } from '../host/shell.js';
import { createWorkspace, removeWorkspace } from '../host/workspace.js';
import { worktreeAt } from '../host/worktrees.js';
import { Hooks } from './hooks.js';

export interface CheckRun {
  task: string;
  repo: NamedRepo;
  commit: string;
  /** The commit is from the branch. */
  trusted: boolean;
  commands: readonly string[];
  /** Whether to leave out the commands after one that fails. */
  stopsEarly?: boolean;
  /** If the repository has commit hooks, they are run in place of the commands: on this work, or on an empty change. */
  hooks?: Work | 'empty';
}

/** The commands come from the policy, and the files from the commit alone: nothing the agent left lying about counts. */
export async function runChecks(machine: Machine, run: CheckRun, signal: AbortSignal): Promise<CheckResult[]> {
  const { task, repo, commit, trusted, commands } = run;
  const dir = machine.workspaceOf(task, `check-${randomUUID().slice(0, 8)}`);
  const worktree = await worktreeAt(machine, repo, dir);
  const secrets = await Secrets.of(machine.config).load(machine.clone(repo).settings);
  const context = { workspace: dir, cwd: worktree.path, tag: machine.tagFor(dir), secrets, signal };
  // The folder's name differs every time, and means nothing to the agent that reads this next.
  const cleaned = async (given: CheckResult): Promise<CheckResult> => {
    const result = { ...given, machine: machine.membership.name };
    if (result.passed) return result;
    const fault = diskFault(machine.config.dataDir);
    if (fault) throw fault;
    return { ...result, output: await redactSecrets(result.output.replaceAll(worktree.path, '.')) };
  };
  try {
    await createWorkspace(machine, dir);
    const failed =
      (await worktree.checkOut(commit, task).catch(checkOutFailure)) ??
      (await setUp(machine, { task, repo, worktree, commit, trusted }, context));
    if (failed) return [await cleaned(failed)];
    const hooks = new Hooks(machine, repo, worktree, context);
    if (run.hooks && (await hooks.install()))
      return [await cleaned(await (run.hooks === 'empty' ? hooks.preCommit(commit) : hooks.commit(task, run.hooks)))];
    const results: CheckResult[] = [];
    for (const command of commands) {
      results.push(await cleaned(await runShell(machine, repo, command, context)));
      if (run.stopsEarly && !results.at(-1)?.passed) break;
    }
    return results;
  } finally {
    await removeWorkspace(dir);
  }
}

/** Throws if a commit of the branch itself cannot be checked out and set up. */
export async function checkSetup(
  machine: Machine,
  repo: NamedRepo,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  const [failed] = await runChecks(machine, { task: 'setup', repo, commit, trusted: true, commands: [] }, signal);
  if (failed) throw setupFailure(failed);
}
