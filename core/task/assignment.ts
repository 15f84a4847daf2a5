import type { Decision, LineComment } from '../review/decision.js';
import type { Work } from '../review/evidence.js';
import { type Grant, WORKER_LOST } from '../routing/slot-request.js';
import type { Task } from '../schemas/task.js';
import { isoTime } from '../util/duration.js';
import type { Problem } from '../util/errors.js';
import { isRecord, type Json } from '../util/json.js';
import type { Attempt, AttemptTotals } from './attempt.js';
import type { Plan } from './plan.js';
import { NO_SPEND } from './spend.js';

export type AdmittedTask = Task & { id: string };

/** What a task hands to the Implementer along with a lease. */
export interface Assignment {
  task: AdmittedTask;
  generation: number;
  plan: Plan;
  grant: Grant;
  /** From 1. Each rework begins another. */
  round: number;
  /** The findings and notes that this round has to answer. */
  feedback: string | null;
  comments?: PlacedComment[];
  /** The last account that an agent gave of the task. */
  summary?: string | null;
  /** How many questions have been answered, and notes given, since the task began. */
  replies?: number;
  /** The attempt before this lease, if any. */
  previous: Attempt | null;
  tally: AttemptTotals;
  /** When the task's window closes. No attempt starts after that. */
  startByMs: number | null;
  /** Saved edits to continue from. */
  work: Work | null;
  /** Keys of attempts that were lost with their workers, newest first. Their checkpoints are newer than `work`. */
  unfinished: string[];
  /** The commit to build on, if that is not the branch's tip but the work of predecessors. */
  foundation: Work | null;
  reading: ReadOnlyCheckout | null;
}

/** A comment on a line, with its author and the work that it was made on. */
export type PlacedComment = LineComment & { by: string; work: Work | null };

/** A checkout that an agent is given in order to plan or to review another task. Nothing that it writes there is kept. */
export interface ReadOnlyCheckout {
  role: 'planner' | 'reviewer';
  task: string;
  repo: string;
  branch: string;
  /** Null for the branch's tip. */
  work: Work | null;
  /** The agents that may not do it. */
  never: string[];
}

/**
 * The state of the attempts under one lease. Temporal's own retries leave nothing in the history, so this travels in
 * the activity's heartbeats, from which both the next retry and, after a crash, the workflow read it.
 */
export interface Progress {
  attempts: Attempt[];
  running: Running | null;
  work: Work | null;
}

export interface Running {
  number: number;
  key: string;
  startedAtMs: number;
  seenAtMs: number;
  /** What its agent is doing, in a line. */
  doing?: string;
}

export const NO_PROGRESS: Progress = { attempts: [], running: null, work: null };

export const isProgress = (value: unknown): value is Progress => isRecord(value) && Array.isArray(value.attempts);

export function beginAttempt(grant: Grant, previous: Attempt | null | undefined, nowMs: number): Running {
  const number = (previous?.number ?? 0) + 1;
  return { number, key: `${grant.serial}-${number}`, startedAtMs: nowMs, seenAtMs: nowMs };
}

/** The record of an attempt that never gave its own. */
export function lostAttempt(running: Running, agent: string, error: Problem, nowMs: number): Attempt {
  const isLoss = error.code === WORKER_LOST;
  return {
    number: running.number,
    key: running.key,
    agent,
    outcome: 'unavailable',
    error,
    startedAt: isoTime(running.startedAtMs),
    endedAt: isoTime(nowMs),
    spend: { ...NO_SPEND, timeMs: running.seenAtMs - running.startedAtMs },
    counted: !isLoss,
    owner: isLoss ? 'machine' : 'task',
    mayHaveActed: true,
    retryAfterMs: null,
    nextDelayMs: null,
  };
}

export interface LeaseResult extends Progress {
  result: Json;
  workerStopping: boolean;
  /** The worker has given the slot back itself. */
  released?: boolean;
}

/** The second argument of a task workflow: for the next generation of a dead letter, or for a consultation. */
export interface StartDirections extends Pick<Decision, 'by' | 'note' | 'agent' | 'budget' | 'signature'> {
  generation: number;
  reading?: ReadOnlyCheckout;
  /** Its pull request has been merged since it ended, and this generation only records that. */
  merged?: true;
}

/** Failure types that cross from activities to workflows. */
export const FAILURE = {
  transient: 'TransientFailure',
  workerLost: 'WorkerLost',
  invalidTask: 'InvalidTask',
  /** A repository's role met a fault that is not the work's. Its detail is the error's code. */
  trouble: 'Trouble',
  /** A repository's role needs work that another machine keeps to itself. Its detail is that machine's site. */
  elsewhere: 'WorkElsewhere',
} as const;

/** What an agent, as Domain Specialist or as Planner, has said of a task. */
export interface Advice {
  context?: string;
  criteria?: string[];
  refuse?: string;
}

/** What an agent, as Reviewer, has said of a change. */
export interface Judgement {
  verdict: 'pass' | 'rework' | 'ask';
  summary: string;
  findings: string[];
}
