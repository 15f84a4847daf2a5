/** Routing in words. */
import type { Policy } from '../schemas/policy.js';
import { describeNeeds } from '../task/plan.js';
import { isoTime } from '../util/duration.js';
import { clip, listSome, plural } from '../util/text.js';
import { poolObstacle } from './health/health.js';
import { type Needs, takesCode, tierOf } from './needs.js';
import { findRequest, laneIdOf } from './queue/queue.js';
import { placeIn } from './queue/rank.js';
import { type Candidate, Roster } from './roster.js';
import type { SlotRequest } from './slot-request.js';
import type { PoolState } from './state.js';

const MAX_OTHERS = 8;

function describeCandidate({ state, rules, load, obstacle }: Candidate): string {
  const weight = rules.weight === 1 ? '' : ` weight ${rules.weight}`;
  return `${state.name} ${load} of ${rules.capacity}${weight}${obstacle ? ` (${obstacle.message})` : ''}`;
}

function whyNotEligible({ state, rules }: Candidate, needs: Needs): string {
  const lacking = needs.requires.filter((capability) => !rules.capabilities.includes(capability));
  if (lacking.length > 0) return `lacks ${lacking.join(', ')}`;
  if (needs.only !== undefined) return `the task is for ${needs.only}`;
  if (rules.weight === 0) return 'weight 0';
  if (needs.never?.includes(state.name)) return 'wrote the change';
  if (needs.worktree && !takesCode(rules)) return 'cannot edit a repository';
  return needs.avoid?.includes(state.name) ? 'has failed this task' : `is on tier ${tierOf(rules)}`;
}

/** The rule, the chosen agent, and then the others, each as it stood just before the grant. */
export function explainChoice(
  roster: Roster,
  { needs }: SlotRequest,
  chosen: Candidate,
  remarks: (string | false | undefined)[],
): string {
  const eligible = roster.eligible(needs);
  const rivals = eligible.slice(0, MAX_OTHERS + 1).filter((other) => other !== chosen);
  const unfit =
    eligible.length > MAX_OTHERS ? [] : roster.all.filter((other) => !eligible.includes(other)).slice(0, MAX_OTHERS);
  const others = [
    ...rivals.map(describeCandidate),
    ...unfit.map(
      (other) => `${other.state.name} (${roster.whyNotOnMachine(needs, other) ?? whyNotEligible(other, needs)})`,
    ),
  ].slice(0, MAX_OTHERS);
  const unnamed = roster.all.length - 1 - others.length;
  const because = remarks.flatMap((remark) => (remark ? `, as ${remark}` : [])).join('');
  const agents = [describeCandidate(chosen), ...others, ...(unnamed > 0 ? [`${unnamed} more`] : [])];
  return clip(`${roster.strategyFor(needs)}${because}: ${agents.join('; ')}`, 1200);
}

/** Completes the sentence "The task waits for …". */
export function explainWait(pool: PoolState, stable: Roster, needs: Needs, request?: SlotRequest): string {
  const roster = stable.under(needs);
  const agents = roster.eligible(needs);
  const wanted = needs.only === undefined ? `an ${describeNeeds(needs)}` : `agent ${needs.only}`;
  if (agents.length === 0) {
    const elsewhere = roster.eligible({ ...needs, repo: undefined });
    const reasons = elsewhere.map((agent) => `${agent.state.name} (${roster.whyNotOnMachine(needs, agent)})`);
    return `${wanted}: ${reasons.length > 0 ? listSome(reasons) : 'the policy has none'}`;
  }
  const halt = poolObstacle(pool, roster.nowMs);
  if (halt) return `${wanted}: ${halt.message}`;

  const home = request && roster.homeOf(request);
  const key = request && roster.holdOf(request, home)?.key;
  if (key !== undefined) {
    const holders = pool.leases.filter(({ concurrencyKey }) => concurrencyKey === key).map(({ task }) => task);
    return `room under concurrency key ${key}, which allows ${plural(roster.limitOf(key), 'task')}: it is held by ${listSome(holders)}`;
  }
  if (!home || home.spillsAtMs <= roster.nowMs) return `${wanted}: ${listSome(agents.map(describeCandidate))}`;
  const spill = Number.isFinite(home.spillsAtMs) ? `; from ${isoTime(home.spillsAtMs)} any agent will do` : '';
  return `${describeCandidate(home.agent)}, as ${home.why}${spill}`;
}

export interface Place {
  /** From 1, among the queued tasks that need the same kind of agent. */
  position: number;
  of: number;
  order: Policy['routing']['order'];
  policyVersion: number;
  waitingFor: string;
}

/** Null if the orchestrator does not carry the task's request. */
export function placeOf(pool: PoolState, task: string, nowMs: number): Place | null {
  const request = findRequest(pool.queue, task)?.request;
  if (!request) return null;
  const lanes = pool.queue.lanes.filter(({ needs }) => laneIdOf(needs) === laneIdOf(request.needs));
  return {
    position: lanes.reduce((ahead, { tickets: requests }) => ahead + placeIn(requests, request), 1),
    of: lanes.reduce((sum, { tickets: requests }) => sum + requests.length, 0),
    order: pool.policy.routing.order,
    policyVersion: pool.version,
    waitingFor: explainWait(pool, new Roster(pool, nowMs), request.needs, request),
  };
}
