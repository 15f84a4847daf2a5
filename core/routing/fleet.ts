import type { AgentKind } from '../agents/kinds.js';
import type { Spend } from '../task/spend.js';
import type { Refusal } from '../task/view.js';
import { isoTime } from '../util/duration.js';
import { listSome } from '../util/text.js';
import { explainWait } from './explain.js';
import { type BreakerPhase, describeCause, phaseOf } from './health/breaker.js';
import { poolObstacle, spentToday } from './health/health.js';
import { quotasOf } from './health/quota.js';
import { type Trouble, troublesOf } from './health/troubles.js';
import { homeOfAgent } from './machines/machines.js';
import { type FleetMachine, gapsOf, machinesOf } from './machines/view.js';
import { takesCode } from './needs.js';
import { type Candidate, Roster } from './roster.js';
import type { OpenGate, PoolState } from './state.js';

export interface FleetAgent {
  name: string;
  kind: AgentKind;
  capabilities: string[];
  capacity: number;
  weight: number;
  load: number;
  /** The tasks that hold its slots. */
  tasks: string[];
  /** `ready`, or why it takes nothing now. */
  state: string;
  worker: string | null;
  /** The machine that last served it. */
  machine: string | null;
  drained: boolean;
  breaker: BreakerPhase;
  /** While the breaker is not closed: what opened it, and from when a task may probe the agent. */
  breakerCause: string | null;
  breakerUntil: string | null;
  /** How many tasks have failed on it since its last success, up to five. */
  failing: number;
  quota: string | null;
  restingUntil: string | null;
}

export interface Fleet {
  pool: string;
  policyVersion: number;
  /** A newer version, and the percentage of tasks that it is being tried on. */
  trial: { version: number; share: number } | null;
  /** When this orchestrator began from nothing and read its state back from the ledger and the tasks. */
  epoch: string;
  /** Runs of the orchestrator in this epoch. */
  runs: number;
  paused: boolean;
  /** Why nothing at all can start, if that is so. */
  halted: string | null;
  /** What holds work up outside the agents. */
  troubles: Trouble[];
  agents: FleetAgent[];
  machines: FleetMachine[];
  /** Requests that the orchestrator carries. If `more` is set on a lane, others wait behind them. */
  queued: number;
  lanes: { queued: number; more: boolean; waitingFor: string }[];
  gates: OpenGate[];
  spentToday: Spend;
  refusals: Refusal[];
}

function conditionOf(pool: PoolState, { obstacle, rules, state: { name, breaker, failed } }: Candidate): string {
  if (obstacle) return obstacle.message;
  const barred = homeOfAgent(pool, name)?.report.faults.filter(({ stops }) => stops === 'all') ?? [];
  if (barred.length > 0 && takesCode(rules))
    return `its machine takes no work of ${listSome(barred.map(({ repo }) => repo))}`;
  if (breaker.trips > 0) return `breaker half-open, so it takes one task as a probe (${describeCause(breaker)})`;
  if (rules.weight === 0) return 'weight 0, so it takes only tasks that name it';
  const count = failed?.tasks.length ?? 0;
  return count > 1
    ? `failing: it takes work, but its last ${count} tasks failed, the last with ${failed?.code}`
    : 'ready';
}

export function fleetOf(pool: PoolState, nowMs: number): Omit<Fleet, 'pool' | 'epoch' | 'runs' | 'refusals'> {
  const roster = new Roster(pool, nowMs);
  const agents = roster.all.map((candidate): FleetAgent => {
    const { state, rules, load } = candidate;
    const { breaker } = state;
    const [quotaName] = quotasOf(pool, state.name);
    const restUntilMs = pool.quotas.find(({ name }) => name === quotaName)?.restUntilMs ?? 0;
    return {
      name: state.name,
      ...rules,
      load,
      tasks: pool.leases.filter(({ agent }) => agent === state.name).map(({ task }) => task),
      state: conditionOf(pool, candidate),
      worker: state.worker,
      machine: homeOfAgent(pool, state.name)?.machine.name ?? null,
      drained: state.drained,
      breaker: phaseOf(breaker, nowMs),
      breakerCause: breaker.trips > 0 ? describeCause(breaker) : null,
      breakerUntil: breaker.trips > 0 ? isoTime(breaker.openUntilMs) : null,
      failing: state.failed?.tasks.length ?? 0,
      quota: rules.quota ?? null,
      restingUntil: nowMs < restUntilMs ? isoTime(restUntilMs) : null,
    };
  });
  const lanes = pool.queue.lanes.map(({ tickets: requests, cut, needs, hold }) => ({
    queued: requests.length,
    more: cut !== null,
    waitingFor: explainWait(
      pool,
      roster,
      needs,
      hold.key === undefined && hold.home === undefined ? undefined : requests[0],
    ),
  }));
  return {
    policyVersion: pool.version,
    trial: pool.trial ? { version: pool.trial.version, share: pool.trial.share } : null,
    paused: pool.paused,
    halted: poolObstacle(pool, nowMs)?.message ?? null,
    troubles: [...troublesOf(pool), ...gapsOf(pool)],
    agents,
    machines: machinesOf(pool),
    queued: lanes.reduce((sum, lane) => sum + lane.queued, 0),
    lanes,
    gates: pool.gates,
    spentToday: spentToday(pool, nowMs),
  };
}
