import { entryOf } from '../json.js';
import { type Grant, type Needs, suits, type Ticket } from '../ticket.js';
import { phaseOf } from './breaker.js';
import { agentObstacle, isSound, type Obstacle, poolObstacle } from './health.js';
import { type Lane, rankOf, takeAt } from './queue.js';
import { countStart, quotaIn, quotaNameOf } from './quota.js';
import { type Member, membersOf, type PoolState } from './state.js';

export interface Candidate extends Member {
  obstacle: Obstacle | undefined;
}

export function candidatesOf(pool: PoolState, nowMs: number): Candidate[] {
  return membersOf(pool).map((member) => ({ ...member, obstacle: agentObstacle(pool, member, nowMs) }));
}

/** The agents that a task would accept, free or not. It waits for a busy agent rather than return to one that failed it. */
export function eligible(candidates: readonly Candidate[], needs: Needs): Candidate[] {
  const suited = candidates.filter(
    ({ state, rules }) => suits(rules, needs) && (needs.only ?? state.name) === state.name,
  );
  const untried = suited.filter(({ state }) => !needs.avoid?.includes(state.name));
  return untried.some(({ obstacle }) => isSound(obstacle)) ? untried : suited;
}

/** The lowest load over weight. A tie goes to the agent that has gone longest without a grant. */
export function leastConnections<T extends Member>(free: readonly T[]): T | undefined {
  const compare = (a: T, b: T): number =>
    a.load * b.rules.weight - b.load * a.rules.weight || a.state.lastTurn - b.state.lastTurn;
  return free.reduce<T | undefined>((best, next) => (best && compare(best, next) <= 0 ? best : next), undefined);
}

/** Grants leases, best rank first, until no waiting ticket has a free agent. */
export function dispatch(pool: PoolState, nowMs: number): Grant[] {
  const grants: Grant[] = [];
  if (poolObstacle(pool, nowMs)) return grants;
  for (let match = nextMatch(pool, nowMs); match; match = nextMatch(pool, nowMs))
    grants.push(grant(pool, match, nowMs));
  return grants;
}

interface Match {
  lane: Lane;
  ticket: Ticket;
  chosen: Candidate;
  among: Candidate[];
}

function nextMatch(pool: PoolState, nowMs: number): Match | undefined {
  const heads = pool.queue.lanes.flatMap((lane) =>
    lane.tickets[0] ? [{ lane, ticket: lane.tickets[0], rank: rankOf(lane.tickets[0], pool.policy.routing) }] : [],
  );
  if (heads.length === 0) return undefined;
  const candidates = candidatesOf(pool, nowMs);
  for (const { lane, ticket } of heads.toSorted((a, b) => a.rank - b.rank)) {
    const among = eligible(candidates, lane.needs);
    const chosen = leastConnections(among.filter(({ obstacle }) => !obstacle));
    if (chosen) return { lane, ticket, chosen, among };
  }
  return undefined;
}

function grant(pool: PoolState, { lane, ticket, chosen, among }: Match, nowMs: number): Grant {
  const { policy } = pool;
  const agent = chosen.state.name;
  const lease = { task: ticket.task, serial: ticket.serial, run: ticket.run, agent, grantedAtMs: nowMs };
  takeAt(pool.queue, lane, 0);
  pool.leases.push(lease);
  chosen.state.lastTurn = ++pool.turn;

  const quotaName = quotaNameOf(policy, agent);
  const caps = entryOf(policy.quotas, quotaName);
  if (caps) countStart(quotaIn(pool.quotas, quotaName), caps, nowMs);

  const probe = phaseOf(chosen.state.breaker, nowMs) === 'half-open';
  const metered = caps?.starts !== undefined || Object.keys(policy.limits.daily).length > 0;
  const others = among.filter((other) => other !== chosen);
  const loads = [chosen, ...others.slice(0, 5)].map(describeCandidate).join('; ');
  return {
    ...lease,
    policyVersion: pool.version,
    worker: chosen.state.worker,
    capacity: chosen.rules.capacity,
    probe,
    oneAttempt: probe || metered,
    reason: `${policy.routing.strategy}${probe ? ', as a probe' : ''}: ${loads}${others.length > 5 ? '; …' : ''}`,
  };
}

export function describeCandidate({ state, rules, load, obstacle }: Candidate): string {
  const weight = rules.weight === 1 ? '' : ` weight ${rules.weight}`;
  return `${state.name} ${load} of ${rules.capacity}${weight}${obstacle ? ` (${obstacle.message})` : ''}`;
}

/** The next moment at which time alone could let a waiting ticket start. */
export function nextWakeMs(pool: PoolState, nowMs: number): number | undefined {
  if (pool.queue.lanes.length === 0) return undefined;
  const obstacles = [poolObstacle(pool, nowMs), ...candidatesOf(pool, nowMs).map(({ obstacle }) => obstacle)];
  const times = obstacles.flatMap((obstacle) => obstacle?.untilMs ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}
