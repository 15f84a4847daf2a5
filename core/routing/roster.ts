import type { VersionedPolicy } from '../schemas/policy.js';
import { countBy } from '../util/collections.js';
import { MINUTE, toMs } from '../util/duration.js';
import { entryOf } from '../util/json.js';
import { agentObstacles, isSound, type Obstacle } from './health/health.js';
import { loadOf } from './leases.js';
import { whyNotOn } from './machines/machines.js';
import { type Needs, type StrategyName, suits, tierOf } from './needs.js';
import type { Hold } from './queue/lanes.js';
import { laneIdOf } from './queue/queue.js';
import type { SlotRequest } from './slot-request.js';
import type { AgentState, Member, PoolState } from './state.js';
import { STRATEGIES } from './strategies.js';

export interface Candidate extends Member {
  obstacle: Obstacle | undefined;
  /** In the configuration. */
  position: number;
}

/** The agent that a request should go to, and from when another will do. */
export interface Home {
  agent: Candidate;
  spillsAtMs: number;
  why: string;
}

const MAX_KINDS = 1000;
const kept = new WeakMap<PoolState, Roster>();

/** The fleet as it stands, and the questions that routing asks of it. */
export class Roster {
  readonly all: Candidate[] = [];
  readonly free: Candidate[] = [];
  /** The agents that are not in working order. */
  unsound = '';
  /** When time alone next ends an obstacle. */
  changesAtMs = Infinity;
  private readonly hasTiers: boolean;
  private onTrial: Roster | undefined;
  private keyLoads: Map<string | undefined, number> | undefined;
  private readonly byName = new Map<string | undefined, Candidate>();
  private readonly suited = new Map<string, Candidate[]>();
  private stale: Candidate[] = [];

  /**
   * The same as a new one, at a fraction of the cost: most events concern one agent, so the last roster is kept and only
   * that agent is looked at again. Whoever changes the pool has to call `outdate`.
   */
  static of(pool: PoolState, nowMs: number): Roster {
    let roster = kept.get(pool);
    if (!roster || nowMs < roster.nowMs || nowMs >= roster.changesAtMs)
      kept.set(pool, (roster = new Roster(pool, nowMs)));
    roster.nowMs = nowMs;
    roster.onTrial = undefined;
    roster.refresh();
    return roster;
  }

  /** Says that an agent's leases, breaker or quota have changed or, without one, that anything may have. */
  static outdate(pool: PoolState, name?: string): void {
    const roster = kept.get(pool);
    const agent = roster?.named(name);
    // In a trial, the agent may share a quota with others than these rules say.
    if (!roster || !agent || pool.trial) return void kept.delete(pool);
    const { quota } = agent.rules;
    roster.stale.push(...(quota === undefined ? [agent] : roster.all.filter(({ rules }) => rules.quota === quota)));
  }

  constructor(
    private readonly pool: PoolState,
    public nowMs: number,
    /** Whose agents, weights, capacities and strategy these are. */
    readonly rules: VersionedPolicy = pool,
  ) {
    for (const state of pool.agents) {
      // An agent that only the other policy has is there, and takes nothing.
      const own = rules.policy.agents[state.name];
      const other = own ?? pool.trial?.policy.agents[state.name] ?? pool.policy.agents[state.name];
      if (!other) continue;
      const candidate = {
        state,
        rules: own ?? { ...other, weight: 0 },
        load: 0,
        obstacle: undefined,
        position: this.all.length,
      };
      this.all.push(candidate);
      this.byName.set(state.name, candidate);
    }
    this.hasTiers = new Set(this.all.map(({ rules: own }) => tierOf(own))).size > 1;
    this.assess(this.all);
  }

  /** Looks again at the agents that were outdated. */
  refresh(): void {
    if (this.stale.length > 0) this.assess(this.stale);
  }

  private assess(agents: readonly Candidate[]): void {
    const { free, pool } = this;
    const obstacleOf = agentObstacles(pool, this.rules.policy, this.nowMs);
    let troubled = false;
    for (const agent of agents) {
      const before = agent.obstacle;
      agent.load = loadOf(pool.leases, agent.state.name);
      agent.obstacle = obstacleOf(agent);
      troubled ||= isTrouble(before) || isTrouble(agent.obstacle);
      const place = free.findLastIndex(({ position }) => position < agent.position) + 1;
      if (free[place] === agent && agent.obstacle) free.splice(place, 1);
      else if (free[place] !== agent && !agent.obstacle) free.splice(place, 0, agent);
    }
    this.stale = [];
    this.keyLoads = undefined;
    if (!troubled) return;
    this.unsound = this.all.flatMap(({ state, obstacle }) => (isSound(obstacle) ? [] : state.name)).join();
    this.changesAtMs = Math.min(...this.all.map(({ obstacle }) => obstacle?.untilMs ?? Infinity));
  }

  /** The same fleet under the policy that such a task is routed by. Loads and health are shared. */
  under({ trial }: Needs): Roster {
    if (!trial || !this.pool.trial || this.rules === this.pool.trial) return this;
    return (this.onTrial ??= new Roster(this.pool, this.nowMs, this.pool.trial));
  }

  named(name: string | undefined): Candidate | undefined {
    return this.byName.get(name);
  }

  strategyFor(needs: Needs): StrategyName {
    return needs.strategy ?? this.rules.policy.routing.strategy;
  }

  /** The agents that a task would accept, free or not. It waits for a busy one rather than return to one that failed it. */
  eligible(needs: Needs): Candidate[] {
    const id = laneIdOf(needs);
    const suited = this.suited.get(id) ?? this.all.filter((agent) => this.accepts(needs, agent));
    if (this.suited.size < MAX_KINDS) this.suited.set(id, suited);
    const level = this.hasTiers ? this.onTier(suited, needs) : suited;
    const untried = needs.avoid && level.filter(({ state }) => !needs.avoid?.includes(state.name));
    return untried?.some(({ obstacle }) => isSound(obstacle)) ? untried : level;
  }

  /** The lowest tier that a task may have, or the next that works if none of its agents will soon. */
  private onTier(suited: readonly Candidate[], { tier: least = 0 }: Needs): Candidate[] {
    const tiers = suited.map(({ rules }) => tierOf(rules));
    const allowed = suited.filter(({ rules }) => tierOf(rules) >= Math.min(least, Math.max(...tiers)));
    const working = allowed.filter(({ obstacle }) => isSound(obstacle) || isShortRest(obstacle, this.nowMs));
    if (working.length === 0) return allowed;
    const lowest = Math.min(...working.map(({ rules }) => tierOf(rules)));
    return allowed.filter(({ rules }) => tierOf(rules) === lowest);
  }

  /** Whether such a task would take this agent, under the policy that it is routed by. */
  isEligible(agent: AgentState, needs: Needs): boolean {
    return this.under(needs)
      .eligible(needs)
      .some(({ state }) => state === agent);
  }

  freeFor(needs: Needs): Candidate[] {
    // The first look is over the free agents alone, of which a busy pool has few.
    const free = this.free.filter((agent) => this.accepts(needs, agent));
    return (needs.avoid || this.hasTiers) && free.length > 0
      ? this.eligible(needs).filter(({ obstacle }) => !obstacle)
      : free;
  }

  /** What keeps the agent's machine from such a task, if anything does. */
  whyNotOnMachine({ repo }: Needs, { state }: Member): string | undefined {
    return repo === undefined ? undefined : whyNotOn(this.pool, state, repo);
  }

  private accepts(needs: Needs, agent: Member): boolean {
    return accepts(needs, agent.state.name, agent.rules) && this.whyNotOnMachine(needs, agent) === undefined;
  }

  limitOf(key: string): number {
    return entryOf(this.pool.policy.routing.concurrency, key) ?? 1;
  }

  isAtLimit(key: string | undefined): key is string {
    if (key === undefined) return false;
    this.keyLoads ??= countBy(this.pool.leases, ({ concurrencyKey }) => concurrencyKey);
    return (this.keyLoads.get(key) ?? 0) >= this.limitOf(key);
  }

  homeOf(request: SlotRequest): Home | undefined {
    const { needs, batchKey, affinity } = request;
    const strategy = STRATEGIES[this.strategyFor(needs)];
    const key = homeKeyOf(request, this.strategyFor(needs));
    if (key === undefined && !strategy.owner) return undefined;

    const sound = this.eligible(needs).filter(({ obstacle }) => isSound(obstacle));
    // Only a home that comes from the hash alone is waited for without end.
    const spillsAtMs = key === undefined ? Infinity : spillTimeOf(this.pool, request);
    const last = this.named(this.pool.homes.find((home) => home.key === key)?.agent);
    if (last && sound.includes(last)) {
      const why =
        batchKey === undefined ? `it last had affinity key ${affinity}` : `it has the set-up of batch ${batchKey}`;
      return { agent: last, spillsAtMs, why };
    }
    const owner = strategy.owner?.(sound, request);
    return owner && { agent: owner, spillsAtMs, why: `it owns key ${affinity ?? request.task}` };
  }

  /** What keeps a request from starting although an agent that could take it is free. */
  holdOf(request: SlotRequest, home = this.homeOf(request)): Hold | undefined {
    if (this.isAtLimit(request.concurrencyKey)) return { key: request.concurrencyKey };
    if (!home?.agent.obstacle || this.nowMs >= home.spillsAtMs) return undefined;
    return { home: home.agent.state.name, spills: Number.isFinite(home.spillsAtMs) };
  }
}

const isShortRest = (obstacle: Obstacle | undefined, nowMs: number): boolean =>
  obstacle?.kind === 'resting' && (obstacle.untilMs ?? Infinity) - nowMs < 10 * MINUTE;

const isTrouble = (obstacle: Obstacle | undefined): boolean => obstacle !== undefined && obstacle.kind !== 'full';

/** An agent that is asked for by name needs no weight. */
function accepts(needs: Needs, name: string, rules: Member['rules']): boolean {
  if (needs.never?.includes(name)) return false;
  return needs.only === undefined ? suits(rules, needs) : needs.only === name && suits({ ...rules, weight: 1 }, needs);
}

/** The key under which the pool remembers where a request's relatives went. */
export function homeKeyOf({ batchKey, affinity }: SlotRequest, strategy: StrategyName): string | undefined {
  if (batchKey !== undefined) return `batch ${batchKey}`;
  return affinity !== undefined && STRATEGIES[strategy].keepsTogether ? `affinity ${affinity}` : undefined;
}

export function spillTimeOf(pool: PoolState, { serial }: SlotRequest): number {
  return serial + toMs(pool.policy.routing.spillAfter);
}
