import type { Risk } from './decision.js';
import type { Approval } from './schemas/policy.js';
import { plural } from './text.js';

/** A task's edits: always one commit on `base`, held by the ref of the attempt that made it. */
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
}

/** What a person is shown at the gate. The checks and the review are of the one commit or result that `digest` names. */
export interface Evidence extends Review {
  commit: string | null;
  /** Where an approval sends the commit, in words. */
  destination: string | null;
  checks: CheckResult[];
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

export function describeStat({ files, added, removed }: Review['stat']): string {
  return `${plural(files, 'file')}, +${added} -${removed}`;
}

export function failedChecks(checks: readonly CheckResult[]): Finding[] {
  return checks
    .filter(({ passed }) => !passed)
    .map(({ command, output }) => ({
      rule: 'checks_failed',
      effect: 'rework',
      message: `The check "${command}" failed:\n${output}`,
    }));
}
