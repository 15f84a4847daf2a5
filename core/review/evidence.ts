import type { Approval, Check } from '../schemas/policy.js';
import type { Problem } from '../util/errors.js';
import { listSome, plural } from '../util/text.js';
import type { Risk } from './decision.js';

/** A task's edits: one commit on `base`, and any that a person has added to it. They are held by the ref of the attempt that made it. */
export interface Work {
  commit: string;
  base: string;
  key: string;
}

/** A merge that was handed back to an agent: the work as it got it, and the files to resolve. */
export interface Conflict {
  work: Work;
  paths: string[];
}

export interface CheckResult {
  command: string;
  passed: boolean;
  durationMs: number;
  /** The end of the output, kept when the check failed. */
  output: string;
  /** Where it ran. */
  machine?: string;
  /** It failed once and passed once, on the same commit. */
  flaky?: true;
  /** The commit beneath the work, if the check fails there too. */
  failsOnBase?: string;
  /** How it ends with the change's tests and nothing else of it, if that was tried. */
  withoutChange?: 'fails' | 'passes';
  /** The work as the commit hooks have left it, if they changed its files or its message. */
  made?: Work;
}

/** The name under which a repository's commit hooks stand among the checks. */
export const COMMIT_HOOKS = 'git commit';

/** The code of a delivery that is held back, as the branch has another commit of its task. */
export const LANDED_BEFORE = 'landed_before';

export const commandOf = (check: Check): string => (typeof check === 'string' ? check : check.run);

/** A second agent's word on a change. */
export interface Opinion {
  agent: string;
  /** The task in which it was asked, which has its log. */
  task: string;
  verdict: 'pass' | 'rework' | 'ask';
  summary: string;
}

export interface FileChange {
  path: string;
  status: 'added' | 'modified' | 'deleted';
  added: number;
  removed: number;
}

export interface Finding {
  rule: string;
  /** `rework` goes back to an agent, `person` always opens the gate, `risk` opens it under `approval: risky`. */
  effect: 'rework' | 'person' | 'risk';
  message: string;
}

export interface Review {
  /** Covers the work and the number of the gate at which it would be approved. */
  digest: string;
  findings: Finding[];
  /** Up to 100 of the changed files; `stat` counts them all. */
  files: FileChange[];
  stat: { files: number; added: number; removed: number };
  /** If a person has approved earlier work of this task: that work, and all that differs from it. */
  sinceApproval?: Pick<Review, 'files' | 'stat'> & { approved: Work };
}

/** What a person is shown at the gate. The checks and the review are of the one commit or result that `digest` names. */
export interface Evidence extends Review {
  commit: string | null;
  /** Where an approval sends the commit, in words. */
  destination: string | null;
  checks: CheckResult[];
  opinion?: Opinion;
  /** The last work that a person approved or sent back, if there was any. */
  lastRound?: Work;
}

export type Verdict = { kind: 'pass' } | { kind: 'rework'; findings: Finding[] } | { kind: 'ask'; reason: string };

export function verdictOf(findings: readonly Finding[], approval: Approval): Verdict {
  const faults = findings.filter(({ effect }) => effect === 'rework');
  if (faults.length > 0) return { kind: 'rework', findings: faults };
  const reasons = findings.filter(({ effect }) => effect === 'person' || approval !== 'never');
  if (reasons.length > 0) return { kind: 'ask', reason: reasons.map(({ message }) => message).join(' ') };
  return approval === 'always' ? { kind: 'ask', reason: 'The policy asks for approval.' } : { kind: 'pass' };
}

export function riskOf(findings: readonly Finding[]): Risk {
  if (findings.some(({ effect }) => effect !== 'risk')) return 'high';
  return findings.length > 0 ? 'medium' : 'low';
}

/** Null if the review could not list them all. */
export function pathsOf({ files, stat }: Review): string[] | null {
  return files.length === stat.files ? files.map(({ path }) => path) : null;
}

export function describeStat({ files, added, removed }: Review['stat']): string {
  return `${plural(files, 'file')}, +${added} -${removed}`;
}

/** A check that fails on the base as well is not the work's fault, and is left out unless `evenOnBase` is set. */
export function failedChecks(checks: readonly CheckResult[], evenOnBase = false): Finding[] {
  return checks
    .filter(({ passed, failsOnBase }) => !passed && (evenOnBase || failsOnBase === undefined))
    .map(({ command, output }) => ({
      rule: 'checks_failed',
      effect: 'rework',
      message: `The check "${command}" failed:\n${output}`,
    }));
}

/** An agent that was refused something may not have run the tests, or may have been unable to do anything at all. */
export function withHindrance(findings: readonly Finding[], { hindrance }: { hindrance?: string } = {}): Finding[] {
  if (hindrance === undefined) return [...findings];
  const explained = findings.map((finding) =>
    finding.rule === 'empty_change' ? { ...finding, message: `${finding.message}\n${hindrance}` } : finding,
  );
  return [...explained, { rule: 'agent_hindered', effect: 'risk', message: `Its agent was hindered. ${hindrance}` }];
}

/** Undefined if the change's tests were not run without the rest of it. */
export function testsFailWithoutChange(checks: readonly CheckResult[]): boolean | undefined {
  const tried = checks.filter(({ withoutChange }) => withoutChange !== undefined);
  return tried.length > 0 ? tried.some(({ withoutChange }) => withoutChange === 'fails') : undefined;
}

export function describeTests(checks: readonly CheckResult[]): string | undefined {
  const fail = testsFailWithoutChange(checks);
  if (fail === undefined) return undefined;
  return fail ? 'Its tests fail without the change, and pass with it.' : 'Its tests also pass without the change.';
}

/** `messages` has what git says of each conflict, and `commit` is the work as it was. */
export function conflictFinding(
  what: string,
  paths: readonly string[],
  messages: readonly string[],
  commit: string,
): Finding {
  const message = [
    `The change conflicts with ${what} in ${listSome(paths, 50)}.`,
    ...messages.slice(0, 50),
    `Resolve each: text has conflict markers, other files have one side only. The change was commit ${commit}.`,
  ].join('\n');
  return { rule: 'merge_conflict', effect: 'rework', message };
}

export function flakyChecks(checks: readonly CheckResult[]): Finding[] {
  const commands = checks.filter(({ flaky }) => flaky).map(({ command }) => command);
  const message = `Has flaky checks, which failed once and passed once: ${listSome(commands)}.`;
  return commands.length > 0 ? [{ rule: 'flaky_check', effect: 'risk', message }] : [];
}

/** The first run's results, in the light of a second run on a fresh checkout. Either may end early, at `setup`. */
export function withRerun(first: readonly CheckResult[], second: readonly CheckResult[]): CheckResult[] {
  return first.map((result) => {
    const again = second.find(({ command }) => command === result.command);
    return !again || again.passed === result.passed
      ? result
      : { ...again, ...result, passed: true, flaky: true, output: result.output || again.output };
  });
}

/** One problem, with one `cause`, for every task that meets the same broken commit. */
export function baseFailure(repo: string, checks: readonly CheckResult[]): (Problem & { cause: string }) | undefined {
  const check = checks.find(({ failsOnBase }) => failsOnBase !== undefined);
  if (!check?.failsOnBase) return undefined;
  const base = check.failsOnBase.slice(0, 10);
  const where = check.machine === undefined ? '' : `, on machine ${check.machine}`;
  const message = `The check "${check.command}" fails on ${repo} at ${base} even without this change${where}.\n${check.output}`;
  return { code: 'base_fails', message, cause: `base-fails:${repo}:${base}` };
}
