import { toMs } from '../duration.js';
import { entryOf } from '../json.js';
import type { VersionedPolicy } from '../schemas/policy.js';
import { type Needs, type StrategyName, suits, type Ticket } from '../ticket.js';
import { agentObstacles, isSound, type Obstacle } from './health.js';
import { type Hold, laneIdOf } from './queue.js';
import type { Member, PoolState } from './state.js';
import { STRATEGIES } from './strategies.js';

export interface Candidate extends Member {
  obstacle: Obstacle | undefined;
}

/** The agent that a ticket should go to, and from when another will do. */
export interface Home {
  agent: Candidate;
  spillsAtMs: number;
  why: string;
}

/** The fleet at one moment, and the questions that routing asks of it. A grant makes it out of date. */
export class Roster {
  readonly all: Candidate[] = [];
  readonly free: Candidate[] = [];
  private onTrial: Roster | undefined;
  private byName: Map<string, Candidate> | undefined;
  private readonly keyLoads = new Map<string, number>();
  private readonly eligibles = new Map<string, Candidate[]>();

  constructor(
    private readonly pool: PoolState,
    readonly nowMs: number,
    /** Whose agents, weights, capacities and strategy these are. */
    readonly rules: VersionedPolicy = pool,
  ) {
    // Load is counted from the leases every time, so it cannot drift.
    const loads = new Map<string, number>();
    for (const { agent, concurrencyKey: key } of pool.leases) {
      loads.set(agent, (loads.get(agent) ?? 0) + 1);
      if (key !== undefined) this.keyLoads.set(key, (this.keyLoads.get(key) ?? 0) + 1);
    }
    const obstacleOf = agentObstacles(pool, rules.policy, nowMs);
    for (const state of pool.agents) {
      // An agent that only the other policy has is there, and takes nothing.
      const own = rules.policy.agents[state.name];
      const other = own ?? pool.trial?.policy.agents[state.name] ?? pool.policy.agents[state.name];
      if (!other) continue;
      const candidate: Candidate = {
        state,
        rules: own ?? { ...other, weight: 0 },
        load: loads.get(state.name) ?? 0,
        obstacle: undefined,
      };
      candidate.obstacle = obstacleOf(candidate);
      this.all.push(candidate);
      if (!candidate.obstacle) this.free.push(candidate);
    }
  }

  /** The same fleet under the policy that such a task is routed by. Loads and health are shared. */
  under({ trial }: Needs): Roster {
    if (!trial || !this.pool.trial || this.rules === this.pool.trial) return this;
    return (this.onTrial ??= new Roster(this.pool, this.nowMs, this.pool.trial));
  }

  named(name: string | undefined): Candidate | undefined {
    if (name === undefined) return undefined;
    this.byName ??= new Map(this.all.map((candidate) => [candidate.state.name, candidate]));
    return this.byName.get(name);
  }

  strategyFor(needs: Needs): StrategyName {
    return needs.strategy ?? this.rules.policy.routing.strategy;
  }

  /** The agents that a task would accept, free or not. It waits for a busy one rather than return to one that failed it. */
  eligible(needs: Needs): Candidate[] {
    const id = laneIdOf(needs);
    let found = this.eligibles.get(id);
    if (!found) {
      const suited = this.all.filter(({ state, rules }) => accepts(needs, state.name, rules));
      const untried = needs.avoid ? suited.filter(({ state }) => !needs.avoid?.includes(state.name)) : suited;
      found = untried.some(({ obstacle }) => isSound(obstacle)) ? untried : suited;
      this.eligibles.set(id, found);
    }
    return found;
  }

  freeFor(needs: Needs): Candidate[] {
    // The first look is over the free agents alone, of which a busy pool has few.
    if (!this.free.some(({ state, rules }) => accepts(needs, state.name, rules))) return [];
    return this.eligible(needs).filter(({ obstacle }) => !obstacle);
  }

  limitOf(key: string): number {
    return entryOf(this.pool.policy.routing.concurrency, key) ?? 1;
  }

  isAtLimit(key: string | undefined): key is string {
    return key !== undefined && (this.keyLoads.get(key) ?? 0) >= this.limitOf(key);
  }

  homeOf(ticket: Ticket): Home | undefined {
    const { needs, batchKey, affinity } = ticket;
    const strategy = STRATEGIES[this.strategyFor(needs)];
    const key = homeKeyOf(ticket, this.strategyFor(needs));
    if (key === undefined && !strategy.owner) return undefined;

    const sound = this.eligible(needs).filter(({ obstacle }) => isSound(obstacle));
    // Only a home that comes from the hash alone is waited for without end.
    const spillsAtMs = key === undefined ? Infinity : spillTimeOf(this.pool, ticket);
    const last = this.named(this.pool.homes.find((home) => home.key === key)?.agent);
    if (last && sound.includes(last)) {
      const why =
        batchKey === undefined ? `it last had affinity key ${affinity}` : `it has the set-up of batch ${batchKey}`;
      return { agent: last, spillsAtMs, why };
    }
    const owner = strategy.owner?.(sound, ticket);
    return owner && { agent: owner, spillsAtMs, why: `it owns key ${affinity ?? ticket.task}` };
  }

  /** What keeps a ticket from starting although an agent that could take it is free. */
  holdOf(ticket: Ticket, home = this.homeOf(ticket)): Hold | undefined {
    if (this.isAtLimit(ticket.concurrencyKey)) return { key: ticket.concurrencyKey };
    if (!home?.agent.obstacle || this.nowMs >= home.spillsAtMs) return undefined;
    return { home: home.agent.state.name, spills: Number.isFinite(home.spillsAtMs) };
  }
}

/** An agent that is asked for by name needs no weight. */
function accepts(needs: Needs, name: string, rules: Member['rules']): boolean {
  if (needs.never?.includes(name)) return false;
  return needs.only === undefined ? suits(rules, needs) : needs.only === name && suits({ ...rules, weight: 1 }, needs);
}

/** The key under which the pool remembers where a ticket's relatives went. */
export function homeKeyOf({ batchKey, affinity }: Ticket, strategy: StrategyName): string | undefined {
  if (batchKey !== undefined) return `batch ${batchKey}`;
  return affinity !== undefined && STRATEGIES[strategy].keepsTogether ? `affinity ${affinity}` : undefined;
}

export function spillTimeOf(pool: PoolState, { serial }: Ticket): number {
  return serial + toMs(pool.policy.routing.spillAfter);
}
