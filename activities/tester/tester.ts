import { once } from 'node:events';
import QuickLRU from 'quick-lru';
import { sha256 } from '../../core/review/digest.js';
import { type CheckResult, COMMIT_HOOKS, withRerun, type Work } from '../../core/review/evidence.js';
import { checksFor } from '../../core/review/paths.js';
import { violations } from '../../core/schemas/json-schema.js';
import type { NamedRepo } from '../../core/task/plan.js';
import { MINUTE } from '../../core/util/duration.js';
import type { Json } from '../../core/util/json.js';
import { tail } from '../../core/util/text.js';
import { journalled } from '../host/journal.js';
import type { Machine } from '../host/machine.js';
import { setupFailure } from '../host/setup.js';
import { type CheckRun, runChecks } from './check-run.js';
import { askOthers, passedOn } from './fitness.js';
import { withTestsAlone } from './tests-alone.js';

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
        const clone = machine.clone(repo);
        await clone.obtain(task, work);
        // The Reviewer sends an empty change back, whatever the checks would say of the base.
        if (await clone.isEmpty(work)) return [];
        const results = await checkCommit(machine, { task, repo, work }, { ...work, withHooks: true }, signal);
        const [hooks] = results;
        if (hooks?.command !== COMMIT_HOOKS) return withTestsAlone(machine, { task, repo, work }, results, signal);
        if (!hooks.passed) return results;
        const subject = { task, repo, work: hooks.made ?? work };
        return [
          hooks,
          ...(await withTestsAlone(
            machine,
            subject,
            await checkCommit(machine, subject, subject.work, signal),
            signal,
          )),
        ];
      }),
  };
}

/**
 * Runs the checks that the work's paths call for, on `commit`: the work itself, or its merge with a newer base. Those
 * that fail are run once more, and then on the base, to tell whose fault it is. So are the commit hooks, which with
 * `withHooks` take the place of the checks if there are any. `earlier` is a run on the same files, to count as the first.
 */
export async function checkCommit(
  machine: Machine,
  subject: Subject,
  target: Target,
  signal: AbortSignal,
): Promise<CheckResult[]> {
  const { task, repo, work } = subject;
  const { membership } = machine;
  const restsBefore = membership.restsBegun;
  const results = await judgeCommit(machine, subject, target, signal);
  const broken = results.findLast(({ failsOnBase }) => failsOnBase !== undefined);
  if (broken) {
    const hooks = broken.command === COMMIT_HOOKS ? 'empty' : undefined;
    const commands = hooks ? [] : results.slice(0, results.indexOf(broken) + 1).map(({ command }) => command);
    const trial = { repo: repo.name, commands, hooks, of: { task, work, base: target.base } } as const;
    const failure = `"${broken.command}": ${tail(broken.output.trim(), 150)}`;
    if (!(await Promise.race([askOthers(machine, trial, failure), once(signal, 'abort')])))
      throw passedOn(
        machine,
        `fails "${broken.command}" even on the branch, and another machine has not said whether it does too`,
      );
  }
  // A failure on a machine that was found broken meanwhile says nothing of the work.
  if (allPassed(results) || (membership.restsBegun === restsBefore && !membership.rests.all.has(repo.name)))
    return results;
  throw passedOn(machine, membership.whyNot(repo.name, 'checks') ?? 'was broken while it checked');
}

type Target = Pick<Work, 'commit' | 'base'> & { withHooks?: boolean; earlier?: CheckResult[] };

async function judgeCommit(
  machine: Machine,
  { task, repo, work }: Subject,
  { commit, base, withHooks = false, earlier }: Target,
  signal: AbortSignal,
): Promise<CheckResult[]> {
  const clone = machine.clone(repo);
  const commands = checksFor(repo, await clone.changedPaths(work.base, work.commit));
  if (commands.length === 0 && !withHooks) return [];
  const run = (target: string, wanted: string[], hooks: CheckRun['hooks']): Promise<CheckResult[]> =>
    runChecks(machine, { task, repo, commit: target, trusted: false, commands: wanted, hooks }, signal);
  const runOnCommit = (wanted: string[]): Promise<CheckResult[]> => run(commit, wanted, withHooks ? work : undefined);
  const endedEarly = ([first]: CheckResult[]): boolean =>
    first !== undefined && ![...commands, COMMIT_HOOKS].includes(first.command);
  // A check may need what an earlier one builds, so those before a failed one are run again with it.
  const upToLastFailure = (results: CheckResult[]): string[] => {
    const last = results.findLast(({ passed }) => !passed);
    return last && commands.includes(last.command)
      ? commands.slice(0, commands.lastIndexOf(last.command) + 1)
      : commands;
  };

  const judge = async (first: CheckResult[]): Promise<CheckResult[]> => {
    if (allPassed(first)) return first;
    const second = await runOnCommit(upToLastFailure(first));
    const results = endedEarly(first) ? second : withRerun(first, second);
    if (allPassed(results)) return results;

    const [wanted, hooks] = [upToLastFailure(results), results[0]?.command === COMMIT_HOOKS];
    const baseTree = await clone.read(['rev-parse', `${base}^{tree}`]);
    // Where another machine could take over, this one has to show that it works now.
    const remembers = !(await clone.hasPeer());
    if (remembers && !hooks && wanted.every((command) => passes.has(passKey(repo, baseTree, command)))) return results;
    const key = remembers ? sha256([repo.name, repo.setup, wanted, hooks, base]) : undefined;
    const broken = await failuresOfBase(key, async () => {
      const onBase = await run(base, hooks ? [] : wanted, hooks ? 'empty' : undefined);
      if (onBase[0] && endedEarly(onBase)) throw setupFailure(onBase[0]);
      return onBase;
    });
    return results.map((result) =>
      !result.passed && broken.includes(result.command) ? { ...result, failsOnBase: base } : result,
    );
  };

  const { checks: slots } = machine;
  if (clone.settings.sandbox !== false)
    return slots.run(async () => judge(earlier ?? (await runOnCommit(commands))), signal);
  // With no sandbox, runs share this machine's ports. A failure counts only if the run had the machine to itself.
  const first = await slots.run(async () => {
    const wasAlone = slots.held === 1;
    const results = await runOnCommit(commands);
    return allPassed(results) || (wasAlone && slots.held === 1) ? results : undefined;
  }, signal);
  if (first && allPassed(first)) return first;
  return slots.runAlone(async () => judge(first ?? (await runOnCommit(commands))), signal);
}

const allPassed = (results: readonly CheckResult[]): boolean => results.every(({ passed }) => passed);

/** Not for long, as a base can also fail because a service that its tests need is down. */
const BASE_MEMORY_MS = 10 * MINUTE;
const bases = new Map<string, string[]>();

/** What has passed in the merge train is the base of the next, and need not be run again to tell whose fault a failure is. */
const passes = new QuickLRU<string, true>({ maxSize: 1000, maxAge: BASE_MEMORY_MS });
const passKey = ({ name, setup }: NamedRepo, tree: string, command: string): string =>
  sha256([name, setup, tree, command]);

export function rememberPass(repo: NamedRepo, tree: string, commands: readonly string[]): void {
  for (const command of commands) passes.set(passKey(repo, tree, command), true);
}

async function failuresOfBase(key: string | undefined, run: () => Promise<CheckResult[]>): Promise<string[]> {
  const known = key && bases.get(key);
  if (known) return known;
  const failures = (await run()).filter(({ passed }) => !passed).map(({ command }) => command);
  if (key === undefined) return failures;
  bases.set(key, failures);
  setTimeout(() => bases.delete(key), BASE_MEMORY_MS).unref();
  return failures;
}
