import type { AgentKind } from '../agents/kinds.js';

export const PRIORITIES = ['critical', 'high', 'normal', 'low'] as const;
export type Priority = (typeof PRIORITIES)[number];

export const STRATEGY_NAMES = ['least-connections', 'round-robin', 'weighted', 'affinity', 'consistent-hash'] as const;
export type StrategyName = (typeof STRATEGY_NAMES)[number];

export const QUEUE_ORDERS = ['priority', 'fifo', 'deadline'] as const;
export type QueueOrder = (typeof QUEUE_ORDERS)[number];

/** What a task asks of an agent. */
export interface Needs {
  requires: string[];
  worktree: boolean;
  /** The agent's machine has to serve this repository. */
  repo?: string;
  /** That of the task's type, in place of the pool's. */
  strategy?: StrategyName;
  /** Only this agent, because a person or the task's type said so. */
  only?: string;
  /** Agents that have failed the task. They get it again only if no other healthy agent can take it. */
  avoid?: string[];
  /** Agents that may not have it at all: those whose work it is to review. */
  never?: string[];
  /** The lowest tier that may have it, once it has climbed. */
  tier?: number;
  /** It is routed by the policy that is on trial, for as long as one is. */
  trial?: true;
}

interface Offer {
  kind: AgentKind;
  weight: number;
  capabilities: string[];
}

export const tierOf = ({ tier = 1 }: { tier?: number }): number => tier;

/** Whether it runs where it can be given a checkout. */
export const takesCode = ({ kind }: Pick<Offer, 'kind'>): boolean => kind !== 'http';

/** Whether it keeps a conversation that a later attempt can go on with. */
export const converses = ({ kind }: Pick<Offer, 'kind'>): boolean => kind !== 'command' && kind !== 'http';

/** Whether an agent could ever take such a task, whatever its load and health. */
export function suits(agent: Offer, needs: Needs): boolean {
  return (
    agent.weight > 0 &&
    (!needs.worktree || takesCode(agent)) &&
    needs.requires.every((capability) => agent.capabilities.includes(capability))
  );
}

/** The agents that have a capability and can be given a checkout. */
export function readersWith({ agents }: { agents: Record<string, Offer> }, capability: string): string[] {
  const needs = { requires: [capability], worktree: true };
  return Object.entries(agents).flatMap(([name, rules]) => (suits(rules, needs) ? [name] : []));
}
