import { randomUUID } from 'node:crypto';
import type { CheckResult, Work } from '../../core/evidence.js';
import type { Json } from '../../core/json.js';
import type { NamedRepo } from '../../core/plan.js';
import { violations } from '../../core/schemas/json-schema.js';
import { Worktree } from '../adapters/git/worktree.js';
import { redactSecrets } from '../adapters/secret-scan.js';
import { Secrets } from '../adapters/secrets.js';
import { journalled } from '../journal.js';
import type { Machine } from '../machine.js';
import { createWorkspace, removeWorkspace, runShell } from '../workspace.js';

/** One commit of one task, with the rules that the policy has for its repository. */
export interface Subject {
  task: string;
  repo: NamedRepo;
  work: Work;
}

export interface CodeTester {
  test(subject: Subject): Promise<CheckResult[]>;
}

export interface JobTester {
  testJob(job: { result: Json; schema: Json }): Promise<CheckResult[]>;
}

export const jobTester: JobTester = {
  async testJob({ result, schema }) {
    if (schema === null) return [];
    const startMs = Date.now();
    const faults = violations(schema, result, 'result');
    const command = "the result fits its type's schema";
    return [{ command, passed: faults.length === 0, durationMs: Date.now() - startMs, output: faults.join('\n') }];
  },
};

export function createCodeTester(machine: Machine): CodeTester {
  return {
    test: ({ task, repo, work }) =>
      journalled(machine, async (signal) => {
        const clone = machine.clone(repo.name);
        await clone.obtain(task, work);
        // The Reviewer sends an empty change back, whatever the checks would say of the base.
        return (await clone.isEmpty(work)) ? [] : checkCommit(machine, { task, repo }, work.commit, signal);
      }),
  };
}

/** The commands come from the policy, and the files from the commit alone: nothing the agent left lying about counts. */
export async function checkCommit(
  machine: Machine,
  { task, repo }: Omit<Subject, 'work'>,
  commit: string,
  signal: AbortSignal,
): Promise<CheckResult[]> {
  if (repo.checks.length === 0) return [];
  return machine.checks.run(async () => {
    const dir = machine.workspaceOf(task, `check-${randomUUID().slice(0, 8)}`);
    const worktree = new Worktree(machine.clone(repo.name), dir);
    const context = { cwd: worktree.path, tag: machine.tagFor(dir), secrets: Secrets.of(machine.config), signal };
    const run = async (command: string): Promise<CheckResult> => {
      const result = await runShell(machine, repo, command, context);
      // The folder's name differs every time, and means nothing to the agent that reads this next.
      return result.passed
        ? result
        : { ...result, output: await redactSecrets(result.output.replaceAll(worktree.path, '.')) };
    };
    try {
      await createWorkspace(machine, dir);
      await worktree.checkOut(commit);
      const setup = repo.setup === undefined ? undefined : await run(repo.setup);
      if (setup?.passed === false) return [setup];
      const results: CheckResult[] = [];
      for (const command of repo.checks) results.push(await run(command));
      return results;
    } finally {
      await removeWorkspace(dir);
    }
  }, signal);
}
