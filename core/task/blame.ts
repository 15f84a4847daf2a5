/** Whose fault a failed attempt is. Only the task's own spend its attempts. */
import type { AgentReport } from '../agents/report.js';
import type { Grant } from '../routing/slot-request.js';
import type { Problem } from '../util/errors.js';
import { entryOf } from '../util/json.js';
import type { Attempt, AttemptTotals, Owner } from './attempt.js';

/** Of an attempt that is not the task's fault, by its error code. Any other code is the agent's. */
const OWNERS: Record<Exclude<Owner, 'task' | 'agent'>, RegExp> = {
  provider: /^(auth|billing|model_not_found|rate_limited|overloaded|server_error|unreachable|http_50\d|exit_69)$/,
  repository: /^(remote_failed|setup_failed|signing_failed|push_unconfirmed)$/,
  machine:
    /^(worker_lost|worker_stopped|disk_full|cannot_confine|secret_missing|repo_unknown|wrong_remote|machine_rests|work_elsewhere|temporal_unreachable)$/,
};

/** Faults that a task can also bring on by itself, as with an input that crashes a service. */
const MAY_BE_THE_TASKS = /^(auth|server_error|http_50\d|exit_69|cannot_start|disk_full)$/;

export function ownerOf(code: string): Owner {
  return (Object.keys(OWNERS) as (keyof typeof OWNERS)[]).find((owner) => OWNERS[owner].test(code)) ?? 'agent';
}

export type Blame = Pick<Attempt, 'counted' | 'owner'>;

export function blame(
  { outcome, error }: Pick<AgentReport, 'outcome'> & { error?: Problem | null },
  grant: Grant,
  { unavailableSinceMs = {} }: AttemptTotals,
): Blame {
  if (!error || error.code === 'cancelled') return { counted: false };
  // The agent has begun and finished other work since it first failed this task so.
  const sinceMs = entryOf(unavailableSinceMs, grant.agent) ?? Infinity;
  const isSingledOut = MAY_BE_THE_TASKS.test(error.code) && (grant.workedAtMs ?? 0) > sinceMs;
  const counted =
    outcome === 'permanent' ||
    isSingledOut ||
    (outcome === 'transient' && (!grant.suspected || error.code === 'timeout'));
  return { counted, owner: counted ? 'task' : ownerOf(error.code) };
}

/** The orchestrator's word that an agent was failing every task, for the requests between two serials. */
export interface Excuse {
  agent: string;
  fromMs: number;
  untilMs: number;
}

export function isExcused({ key, agent, outcome, counted }: Attempt, excuse: Excuse): boolean {
  const serial = Number.parseFloat(key);
  return (
    counted && outcome === 'transient' && agent === excuse.agent && excuse.fromMs <= serial && serial <= excuse.untilMs
  );
}

export const excused = (attempt: Attempt): Attempt => ({ ...attempt, counted: false, owner: 'agent' });
