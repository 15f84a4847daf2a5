import type { Gate } from '../review/decision.js';
import type { AgentRules, InForce } from '../schemas/policy.js';
import { NO_SPEND, type Spend } from '../task/spend.js';
import { type Breaker, closedBreaker } from './health/breaker.js';
import type { QuotaState } from './health/quota.js';
import type { KnownTrouble } from './health/troubles.js';
import type { MachineState, WithMachines } from './machines/machines.js';
import type { Queue } from './queue/lanes.js';
import { emptyQueue } from './queue/queue.js';
import type { Lease, RequestId } from './slot-request.js';

export interface AgentState {
  name: string;
  /** The worker that last answered for this agent, or null while none is known to serve it. */
  worker: string | null;
  workerSinceMs: number;
  drained: boolean;
  breaker: Breaker;
  /** When it finished its last task, and when it began that. */
  succeededAtMs?: number;
  workedAtMs?: number;
  /** The latest tasks that have failed on it since then, and the code of the last. It is only shown. */
  failed?: { tasks: string[]; code: string | null };
  /** It is driven by a model, and has not said what its work cost since it was under a budget in dollars. */
  isUnpriced?: boolean;
  /** The last two tasks that have newly found it unavailable. */
  turnedAway?: { task: string; atMs: number }[];
  /** The value of `turn` at its last grant. Ties go to the lowest, so they rotate. */
  lastTurn: number;
  /** Its balance under the `weighted` strategy. */
  credit: number;
  /** The batch of its last task, and how many of that batch it has had in a row. */
  batch: { key: string; count: number } | null;
}

export interface OpenGate extends Gate {
  task: string;
  title: string;
  /** The start of the agent's account, for the alert alone. */
  said?: string;
}

/** Everything the orchestrator knows about routing. Plain JSON, bounded, and carried whole across continue-as-new. */
export interface PoolState extends InForce, WithMachines {
  /** Nothing is granted until the live leases have been read back from the tasks. */
  rebuilding: boolean;
  paused: boolean;
  agents: AgentState[];
  quotas: QuotaState[];
  leases: Lease[];
  queue: Queue;
  /** The latest request of each task that released one lately, so that a repeated message is known for one. */
  settled: RequestId[];
  turn: number;
  /** Where the latest affinity keys and batches went. */
  homes: { key: string; agent: string }[];
  /** The agents that were not in working order at the last decision. */
  unsound: string;
  today: { date: string; spend: Spend };
  gates: OpenGate[];
  troubles?: KnownTrouble[];
  /** When recent attempts failed. */
  failuresAtMs: number[];
  /** The causes that have raised an alert and still hold. */
  alerted: string[];
}

/** What neither the policy nor the tasks can tell a new orchestrator. A copy is kept in the ledger. */
export interface PoolSnapshot extends Pick<PoolState, 'paused' | 'quotas' | 'today' | 'alerted'> {
  agents: Pick<AgentState, 'name' | 'drained' | 'breaker'>[];
  /** Their workers report the rest again. */
  machines?: MachineState[];
}

export function snapshotOf({ paused, quotas, today, alerted, agents, machines }: PoolState): PoolSnapshot {
  return {
    paused,
    quotas,
    today,
    alerted,
    agents: agents.map(({ name, drained, breaker }) => ({ name, drained, breaker })),
    machines: machines?.map((machine) => ({ ...machine, seenAtMs: null, workers: [] })),
  };
}

export function newPool(policy: InForce, snapshot: PoolSnapshot | null, nowMs: number): PoolState {
  return {
    ...policy,
    rebuilding: true,
    paused: false,
    quotas: [],
    leases: [],
    queue: emptyQueue(),
    settled: [],
    turn: 0,
    homes: [],
    unsound: '',
    today: { date: '', spend: NO_SPEND },
    gates: [],
    failuresAtMs: [],
    alerted: [],
    ...snapshot,
    agents: agentsFor(policy, snapshot?.agents ?? [], nowMs),
  };
}

/** One state for each agent of the policy, in its order, keeping what is known about those that stay. */
export function agentsFor({ policy, trial }: InForce, known: PoolSnapshot['agents'], nowMs: number): AgentState[] {
  return Object.keys({ ...policy.agents, ...trial?.policy.agents }).map((name) => ({
    name,
    worker: null,
    workerSinceMs: nowMs,
    drained: false,
    breaker: closedBreaker(),
    lastTurn: 0,
    batch: null,
    ...known.find((agent) => agent.name === name),
    // New weights begin a new cycle, as they do in nginx.
    credit: 0,
  }));
}

/** An agent with its rules and present load. */
export interface Member {
  state: AgentState;
  rules: AgentRules;
  load: number;
}
