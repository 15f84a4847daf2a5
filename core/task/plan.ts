import { type Needs, readersWith, suits, tierOf } from '../routing/needs.js';
import type { Approval, Check, Policy, RepoRules, RetryRules, VersionedPolicy } from '../schemas/policy.js';
import type { Task } from '../schemas/task.js';
import { type Duration, durationFault, isoTime, toMs } from '../util/duration.js';
import type { Problem } from '../util/errors.js';
import { entryOf, type Json } from '../util/json.js';
import type { Budget } from './spend.js';

/** The rules under which one task runs: its own fields, its type, its repository and the pool's policy, combined. */
export interface Plan {
  policyVersion: number;
  startAt: string | null;
  maxDelay: Duration;
  /** The type's and the task's. All have to be open for an attempt to start. */
  windows: string[];
  deadline: string | null;
  needs: Needs;
  idempotent: boolean;
  approval: Approval;
  retry: RetryRules;
  budget: Budget;
  reworkRounds: number;
  escalation: Policy['escalation'];
  gates: Policy['gates'];
  heartbeatTimeout: Duration;
  /** What counts as success, in words for the agent. */
  criteria: string[];
  context: string | null;
  repo: NamedRepo | null;
  resultSchema: Json;
  compensate: string | null;
  /** How old a result for the same input may be. */
  cache: Duration | null;
  /** The agent to ask before the work begins. */
  consult: string | null;
  /** The agents that can review it, if its repository asks for that. */
  reviewers: string[];
  /** Those of the agents that can take it, if they differ. */
  tiers?: Record<string, number>;
  prices?: Policy['prices'];
}

export type NamedRepo = RepoRules & { name: string };
export type CodePlan = Plan & { repo: NamedRepo };

export function isCodePlan(plan: Plan): plan is CodePlan {
  return plan.repo !== null;
}

const STRICTNESS: readonly Approval[] = ['never', 'risky', 'always'];
const JOB_REWORK_ROUNDS = 2;

/** A task can only tighten its limits, also when the policy changes after it was admitted. */
export function planFor(task: Task, { version, policy }: VersionedPolicy, submittedAtMs: number): Plan {
  const type = entryOf(policy.types, task.type);
  const repo = entryOf(policy.repos, task.repo);
  const allowed = limitsFor(task, policy);
  const idempotent = allowed.idempotent && task.idempotent !== false;
  const startAtMs = startAtMsOf(task, submittedAtMs);
  const deadlineMs = deadlineMsOf(task, submittedAtMs);
  return {
    policyVersion: version,
    startAt: startAtMs === undefined ? null : isoTime(startAtMs),
    maxDelay: policy.limits.maxDelay,
    windows: windowsOf(task, policy),
    deadline: deadlineMs === undefined ? null : isoTime(deadlineMs),
    needs: needsOf(task, policy),
    idempotent,
    approval: idempotent ? strictest(allowed.approval, task.approval) : 'always',
    retry: {
      ...allowed.retry,
      ...task.retry,
      attempts: least(allowed.retry.attempts, task.retry?.attempts),
      maxElapsed: least(allowed.retry.maxElapsed, task.retry?.maxElapsed),
      holdSlot: least(allowed.retry.holdSlot, task.retry?.holdSlot),
    },
    budget: {
      usd: least(allowed.budget.usd, task.budget?.usd),
      tokens: least(allowed.budget.tokens, task.budget?.tokens),
      time: least(allowed.budget.time, task.budget?.time),
    },
    reworkRounds: repo?.reworkRounds ?? JOB_REWORK_ROUNDS,
    escalation: policy.escalation,
    gates: policy.gates,
    heartbeatTimeout: policy.limits.heartbeatTimeout,
    criteria: [...(type?.criteria ?? []), ...(repo?.checks ?? []).map(criterionOf)],
    context: type?.context ?? null,
    repo: repo && task.repo !== undefined ? { ...repo, name: task.repo } : null,
    resultSchema: type?.resultSchema ?? null,
    compensate: type?.compensate ?? null,
    cache: (idempotent && !repo ? type?.cache : undefined) ?? null,
    consult: type?.consult ?? null,
    reviewers: repo?.reviewer === undefined ? [] : readersWith(policy, repo.reviewer),
    tiers: tiersFor(needsOf(task, policy), policy),
    prices: policy.prices,
  };
}

function tiersFor(needs: Needs, { agents }: Policy): Plan['tiers'] {
  const tiers = Object.entries(agents).flatMap(([name, rules]) =>
    suits(rules, needs) ? [[name, tierOf(rules)] as const] : [],
  );
  return new Set(tiers.map(([, tier]) => tier)).size > 1 ? Object.fromEntries(tiers) : undefined;
}

function criterionOf(check: Check): string {
  return typeof check === 'string'
    ? `This command passes: ${check}`
    : `If you change ${check.paths.join(' or ')}, this command passes: ${check.run}`;
}

export function startAtMsOf(task: Task, submittedAtMs: number): number | undefined {
  if (task.scheduledAt !== undefined) return Date.parse(task.scheduledAt);
  return task.delay === undefined ? undefined : submittedAtMs + toMs(task.delay);
}

export function deadlineMsOf({ deadline }: Task, submittedAtMs: number): number | undefined {
  if (deadline === undefined) return undefined;
  return durationFault(deadline) ? Date.parse(deadline) : submittedAtMs + toMs(deadline);
}

export function describeNeeds({ requires, worktree, repo }: Needs): string {
  const wants = [
    requires.length > 0 && `with [${requires.join(', ')}]`,
    worktree && `that can edit ${repo ?? 'a repository'}`,
  ];
  return ['agent', ...wants].filter(Boolean).join(' ');
}

export function needsOf(task: Task, policy: Policy): Needs {
  const type = entryOf(policy.types, task.type);
  const requires = [...new Set([...(task.requires ?? []), ...(type?.requires ?? [])])].toSorted();
  return { requires, worktree: task.repo !== undefined, strategy: type?.strategy };
}

function limitsFor(task: Task, policy: Policy): Pick<Plan, 'approval' | 'retry' | 'budget' | 'idempotent'> {
  const type = entryOf(policy.types, task.type);
  return {
    approval: strictest(entryOf(policy.repos, task.repo)?.approval ?? 'never', type?.approval),
    retry: { ...policy.retry, ...type?.retry },
    budget: { ...policy.limits.budget, ...type?.budget },
    idempotent: type?.idempotent ?? true,
  };
}

export function looseningOf(task: Task, policy: Policy): Problem | undefined {
  const allowed = limitsFor(task, policy);
  const limits: [field: string, asked: Amount, limit: Amount][] = [
    ['retry.attempts', task.retry?.attempts, allowed.retry.attempts],
    ['retry.maxElapsed', task.retry?.maxElapsed, allowed.retry.maxElapsed],
    ['retry.holdSlot', task.retry?.holdSlot, allowed.retry.holdSlot],
    ['budget.usd', task.budget?.usd, allowed.budget.usd],
    ['budget.tokens', task.budget?.tokens, allowed.budget.tokens],
    ['budget.time', task.budget?.time, allowed.budget.time],
  ];
  const loosened = limits.filter(([, asked, limit]) => asked !== undefined && least(asked, limit) !== asked);
  if (task.approval && strictest(task.approval, allowed.approval) !== task.approval) {
    loosened.push(['approval', task.approval, allowed.approval]);
  }
  if (task.idempotent === true && !allowed.idempotent) loosened.push(['idempotent', 'true', 'false']);
  if (!loosened[0]) return undefined;
  const [field, asked, limit] = loosened[0];
  return {
    code: 'loosens_policy',
    message: `${field}: the task asks for ${asked}, but the policy says ${limit}. A task may only tighten the policy.`,
  };
}

function strictest(a: Approval, b: Approval = 'never'): Approval {
  return STRICTNESS.indexOf(a) >= STRICTNESS.indexOf(b) ? a : b;
}

type Amount = number | Duration | undefined;

/** The smaller of two limits, where undefined is no limit. */
function least<T extends Amount>(a: T, b: T | undefined): T {
  const size = (amount: Amount): number => (typeof amount === 'string' ? toMs(amount) : (amount ?? Infinity));
  return b !== undefined && size(b) < size(a) ? b : a;
}

export function windowsOf({ type, startWindow }: Task, { types }: Policy): string[] {
  return [entryOf(types, type)?.startWindow, startWindow].filter((window) => window !== undefined);
}
