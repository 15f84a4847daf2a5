import { z } from 'zod';
import { AGENT_KINDS, type AgentKind } from '../agents/kinds.js';
import { QUEUE_ORDERS, type QueueOrder, readersWith, STRATEGY_NAMES, type StrategyName } from '../routing/needs.js';
import type { Budget, Price } from '../task/spend.js';
import { type Duration, toMs } from '../util/duration.js';
import { entryOf, type Json } from '../util/json.js';
import {
  duration,
  durationOfAtLeast,
  name,
  object,
  routingKey,
  type ShapeOf,
  startWindow,
  tag,
  text,
} from './common.js';
import { type Access, access, type ChangeRules, changeRules, type GateRules, gateRules } from './governance.js';
import { schemaFault } from './json-schema.js';
import { type TrafficRules, trafficRules } from './traffic.js';

/**
 * The governed part of the configuration, with its defaults filled in. It keeps the file's keys and units, so a stored
 * version can be read by a person and parsed again by a later release.
 */
export interface Policy {
  agents: Record<string, AgentRules>;
  routing: {
    strategy: StrategyName;
    order: QueueOrder;
    ageing: Duration;
    spillAfter: Duration;
    batchSize: number;
    concurrency: Record<string, number>;
  };
  retry: RetryRules;
  repos: Record<string, RepoRules>;
  types: Record<string, TypeRules>;
  quotas: Record<string, QuotaRules>;
  breaker: { failures: number; cooldown: Duration; maxCooldown: Duration };
  escalation: { timeout: Duration; repeats: number };
  monitor: { interval: Duration; stalledAfter: Duration; retryStorm: number };
  limits: { budget: Budget; daily: Budget; maxDelay: Duration; heartbeatTimeout: Duration; historyEvents: number };
  gates: GateRules;
  changes: ChangeRules;
  access?: Access;
  /** By model. */
  prices?: Record<string, Price>;
  traffic: Record<string, TrafficRules>;
}

export interface VersionedPolicy {
  version: number;
  policy: Policy;
}

/** The stable policy, and a newer one that is being tried on a share of the tasks, in percent. */
export interface InForce extends VersionedPolicy {
  trial?: VersionedPolicy & { share: number };
}

export type Approval = 'always' | 'risky' | 'never';

export interface AgentRules {
  kind: AgentKind;
  capacity: number;
  weight: number;
  capabilities: string[];
  quota?: string;
  /** 1 if it is not given. */
  tier?: number;
}

export interface RetryRules {
  attempts: number;
  backoff: 'exponential' | 'linear' | 'fixed';
  initial: Duration;
  factor: number;
  max: Duration;
  jitter: number;
  maxElapsed: Duration;
  holdSlot: Duration;
}

/** A shell line. With `paths`, it runs only for a change that touches one of them. */
export type Check = string | { run: string; paths: string[] };

export interface RepoRules {
  /** Where work lands, without credentials. It comes from a file's `url`, and is not written there itself. */
  remote?: string;
  branch: string;
  setup?: string;
  /** What `setup` makes depends on these files alone, and may be cached by them. */
  lockfiles?: string[];
  checks: Check[];
  checkTimeout: Duration;
  protected: string[];
  maxFiles: number;
  maxLines: number;
  deliver: 'branch' | 'merge' | 'pr';
  /** Capabilities: an agent that has the first plans each task, and one that has the second reviews it. */
  planner?: string;
  reviewer?: string;
  approval: Approval;
  reworkRounds: number;
}

export interface TypeRules {
  requires?: string[];
  idempotent?: boolean;
  approval?: Approval;
  retry?: Partial<RetryRules>;
  budget?: Budget;
  criteria?: string[];
  context?: string;
  strategy?: StrategyName;
  startWindow?: string;
  payloadSchema?: { [key: string]: Json };
  resultSchema?: { [key: string]: Json };
  cache?: Duration;
  /** The name of an agent. */
  consult?: string;
  compensate?: string;
}

export interface QuotaRules {
  concurrency?: number;
  starts?: number;
  per?: Duration;
}

const count = z.int().min(1);
const dollars = z.number().min(0).max(1e6);

export const approval: z.ZodType<Approval, Approval> = z.enum(['always', 'risky', 'never']);

export const budget: z.ZodType<Budget, Budget> = object({
  usd: z.number().positive().optional(),
  tokens: count.optional(),
  time: durationOfAtLeast('1ms').optional(),
});

export const retryOverrides: z.ZodType<Partial<RetryRules>, Partial<RetryRules>> = object({
  attempts: count.max(100).optional(),
  backoff: z.enum(['exponential', 'linear', 'fixed']).optional(),
  initial: durationOfAtLeast('1ms').optional(),
  factor: z.number().min(1).max(100).optional(),
  max: durationOfAtLeast('1ms').optional(),
  jitter: z.number().min(0).max(1).optional(),
  maxElapsed: duration.optional(),
  holdSlot: duration.optional(),
});

const DEFAULT_RETRY: RetryRules = {
  attempts: 3,
  backoff: 'exponential',
  initial: '1s',
  factor: 2,
  max: '5m',
  jitter: 0.2,
  maxElapsed: '6h',
  holdSlot: '30s',
};

export const agentRules: ShapeOf<Omit<AgentRules, 'kind'>> = {
  capacity: count.max(1000).default(1),
  weight: z.int().min(0).max(1_000_000).default(1),
  capabilities: z.array(tag).default([]),
  quota: name.optional(),
  tier: count.max(100).optional(),
};

const branch = z
  .string()
  .refine(
    (ref) => /^[^\s~^:?*[\\/.-][^\s~^:?*[\\]*$/.test(ref) && !/\.\.|\/[/.]|@\{|(\.lock|[/.])$/.test(ref),
    'is not a name that git allows for a branch',
  );

export const repoRules: ShapeOf<Omit<RepoRules, 'remote'>> = {
  branch: branch.default('main'),
  setup: text.optional(),
  lockfiles: z.array(text).optional(),
  checks: z
    .array(
      z.union(
        [text, object({ run: text, paths: z.array(text).min(1) })],
        'must be a shell line, or { run: LINE, paths: [GLOB] }',
      ),
    )
    .max(50)
    .default([]),
  checkTimeout: durationOfAtLeast('1ms').default('30m'),
  protected: z.array(text).default([]),
  maxFiles: count.default(50),
  maxLines: count.default(1000),
  deliver: z.enum(['branch', 'merge', 'pr']).default('branch'),
  planner: tag.optional(),
  reviewer: tag.optional(),
  approval: approval.default('always'),
  reworkRounds: z.int().min(0).max(20).default(2),
};

const jsonSchema = z.record(z.string(), z.json()).superRefine((schema, context) => {
  const fault = schemaFault(schema);
  if (fault) context.addIssue({ code: 'custom', message: fault });
});

export const typeRules: ShapeOf<TypeRules> = {
  requires: z.array(tag).max(8).optional(),
  idempotent: z.boolean().optional(),
  approval: approval.optional(),
  retry: retryOverrides.optional(),
  budget: budget.optional(),
  criteria: z.array(text).optional(),
  context: text.optional(),
  strategy: z.enum(STRATEGY_NAMES).optional(),
  startWindow: startWindow.optional(),
  payloadSchema: jsonSchema.optional(),
  resultSchema: jsonSchema.optional(),
  cache: durationOfAtLeast('1ms').optional(),
  consult: name.optional(),
  compensate: tag.optional(),
};

const quotaRules = object({
  concurrency: count.optional(),
  starts: count.max(5000).optional(),
  per: durationOfAtLeast('1ms').optional(),
}).refine((quota) => (quota.starts === undefined) === (quota.per === undefined), {
  error: '"starts" and "per" go together, as in { starts: 50, per: 1h }',
});

/** The sections that are governed as a whole. `agents`, `repos` and `traffic` also hold machine keys. */
export const poolRules: ShapeOf<Omit<Policy, 'agents' | 'repos' | 'traffic'>> = {
  routing: object({
    strategy: z.enum(STRATEGY_NAMES).default('least-connections'),
    order: z.enum(QUEUE_ORDERS).default('priority'),
    ageing: durationOfAtLeast('1ms').default('10m'),
    spillAfter: duration.default('2m'),
    batchSize: count.default(10),
    concurrency: z.record(routingKey, count).default({}),
  }).prefault({}),
  retry: retryOverrides.transform((overrides) => ({ ...DEFAULT_RETRY, ...overrides })).prefault({}),
  types: z.record(tag, object(typeRules)).default({}),
  quotas: z.record(name, quotaRules).default({}),
  breaker: object({
    failures: count.default(3),
    cooldown: durationOfAtLeast('1ms').default('30s'),
    maxCooldown: durationOfAtLeast('1ms').default('15m'),
  }).prefault({}),
  escalation: object({ timeout: duration.default('7d'), repeats: z.int().min(2).default(5) }).prefault({}),
  monitor: object({
    interval: durationOfAtLeast('100ms').default('5s'),
    stalledAfter: durationOfAtLeast('1ms').default('2h'),
    retryStorm: count.max(1000).default(20),
  }).prefault({}),
  limits: object({
    budget: budget.default({}),
    daily: budget.default({}),
    maxDelay: duration.default('1000d'),
    heartbeatTimeout: durationOfAtLeast('2s').default('20s'),
    historyEvents: z.int().min(100).max(10_000).default(2000),
  }).prefault({}),
  gates: gateRules,
  changes: changeRules,
  access: access.optional(),
  prices: z.record(text, object({ input: dollars, cachedInput: dollars.optional(), output: dollars })).optional(),
};

/** The rules that span keys. */
export function checkPolicy(policy: Policy, context: z.RefinementCtx): void {
  const fault = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
  const checkRetry = (path: string[], { initial, max }: RetryRules): void => {
    if (toMs(initial) <= toMs(max)) return;
    fault([...path, 'initial'], `${initial} is longer than retry.max (${max}); lower it or raise retry.max`);
  };

  if (Object.keys({ ...policy.agents, ...policy.traffic }).length === 0) fault(['agents'], 'needs at least one agent');
  checkRetry(['retry'], policy.retry);
  for (const [type, rules] of Object.entries(policy.types)) {
    if (rules.retry) checkRetry(['types', type, 'retry'], { ...policy.retry, ...rules.retry });
    if (rules.consult !== undefined && !entryOf(policy.agents, rules.consult)) {
      fault(
        ['types', type, 'consult'],
        `there is no agent "${rules.consult}"; name one, or give a command as { run: [...] }`,
      );
    }
    if (rules.cache !== undefined && rules.idempotent === false) {
      fault(
        ['types', type, 'cache'],
        'work that is not idempotent is done for its effect, so its result cannot be reused',
      );
    }
    if (rules.compensate === undefined) continue;
    const undo = entryOf(policy.types, rules.compensate);
    if (!undo) fault(['types', type, 'compensate'], `there is no type "${rules.compensate}"; add it under types`);
    else if (undo.compensate) fault(['types', type, 'compensate'], 'names a type that has a compensation of its own');
  }
  for (const [repo, rules] of Object.entries(policy.repos)) {
    for (const role of ['planner', 'reviewer'] as const) {
      const capability = rules[role];
      if (capability === undefined || readersWith(policy, capability).length > 0) continue;
      const message = `names a capability, and no agent that can read a repository has "${capability}"; add it to one`;
      fault(['repos', repo, role], message);
    }
  }
  for (const quota of Object.keys(policy.quotas)) {
    if (Object.values(policy.agents).some((agent) => agent.quota === quota)) continue;
    fault(['quotas', quota], `no agent draws on it; add "quota: ${quota}" to the agents that do`);
  }
}

export const elsewhereRules: z.ZodType<Pick<Policy, 'agents' | 'repos' | 'traffic'>> = object({
  agents: z.record(name, object({ kind: z.enum(AGENT_KINDS), ...agentRules })).default({}),
  repos: z.record(name, object(repoRules)).default({}),
  traffic: z.record(name, trafficRules).default({}),
}).prefault({});

/** Picks the policy out of a whole configuration, since it drops the keys that it does not know. */
export const policyKeys: z.ZodType<Policy> = z.object({
  agents: z.record(name, z.object({ kind: z.enum(AGENT_KINDS), ...agentRules })),
  repos: z.record(name, z.object({ ...repoRules, remote: text.optional() })).default({}),
  traffic: z.record(name, trafficRules).default({}),
  ...poolRules,
});

export const policySchema: z.ZodType<Policy> = policyKeys.superRefine(checkPolicy, {
  when: ({ issues }) => issues.length === 0,
});
