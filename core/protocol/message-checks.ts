/**
 * Checks for the signals that tasks, workers and operators send to each other. Anyone can send one by hand, and
 * one bad field in carried state would fail every later workflow task. zod is too large for the workflow bundle.
 */
import * as v from 'valibot';
import { type Alert, CHANGE_ALERTS } from '../routing/health/alerts.js';
import type { TroubleNotice } from '../routing/health/troubles.js';
import type { HoldUp } from '../routing/hold-ups.js';
import type { WorkerReport } from '../routing/machines/machines.js';
import { PRIORITIES, STRATEGY_NAMES } from '../routing/needs.js';
import type { Order } from '../routing/reducer.js';
import type { Claim, Grant, Release } from '../routing/slot-request.js';
import type { OpenGate } from '../routing/state.js';
import type { Attempt } from '../task/attempt.js';
import type { Excuse } from '../task/blame.js';
import { LONGEST_MS } from '../util/duration.js';
import { needsAgent, ORDER_ACTIONS } from './messages.js';
import { TASK_ID } from './names.js';

const text = (maxLength: number) => v.pipe(v.string(), v.maxLength(maxLength));
const upTo = (max: number) => v.pipe(v.number(), v.minValue(0), v.maxValue(max));
const word = text(64);
const words = v.pipe(v.array(word), v.maxLength(16));
const key = v.optional(text(128));
const amount = upTo(Number.MAX_SAFE_INTEGER);
const taskId = v.pipe(v.string(), v.regex(TASK_ID));
const requestId = { task: taskId, serial: amount, run: word };
const spend = v.object({ usd: v.nullable(amount), tokens: v.nullable(amount), timeMs: amount });

const request = v.object({
  ...requestId,
  priority: v.picklist(PRIORITIES),
  sinceMs: amount,
  orderMs: v.optional(amount),
  policyVersion: v.optional(amount),
  deadlineMs: v.optional(amount),
  affinity: key,
  prefers: v.optional(word),
  concurrencyKey: key,
  batchKey: key,
  preemptible: v.optional(v.boolean()),
  skills: v.optional(words),
  needs: v.object({
    requires: words,
    worktree: v.boolean(),
    repo: v.optional(word),
    strategy: v.optional(v.picklist(STRATEGY_NAMES)),
    only: v.optional(word),
    avoid: v.optional(words),
    never: v.optional(words),
    tier: v.optional(amount),
    trial: v.optional(v.literal(true)),
  }),
});

const report = v.object({
  agent: word,
  outcome: word,
  code: v.nullable(word),
  failures: amount,
  retryAfterMs: v.nullable(upTo(LONGEST_MS)),
  hasDollarBudget: v.optional(v.literal(true)),
  isUnpriced: v.optional(v.literal(true)),
  lostWorker: v.nullable(text(300)),
  failure: v.optional(v.object({ message: text(200), sign: amount, isFirst: v.boolean(), isNewHere: v.boolean() })),
  spend,
});

const gate = v.object({
  task: taskId,
  title: text(100),
  kind: v.picklist(['approval', 'escalation']),
  digest: word,
  reason: text(400),
  risk: word,
  openedAt: word,
  cause: key,
  target: key,
  said: v.optional(text(400)),
});

type Check<T> = (value: unknown) => value is T;

/** Fields that a later release adds are let through, within the size that a signal for the orchestrator keeps to. */
function check<T>(fields: v.ObjectEntries, maxLength = 4096): Check<T> {
  const schema = v.object(fields);
  return (value): value is T => v.is(schema, value) && JSON.stringify(value).length <= maxLength;
}

export const isClaim = check<Claim>({ agent: v.optional(word), ticket: request });
export const isRelease = check<Release>({ ...requestId, report: v.optional(report) });
export const isGateNotice = check<{ task: string; gate: OpenGate | null }>({ task: taskId, gate: v.nullable(gate) });
export const isWorkerStopping = check<{ worker: string }>({ worker: text(300) }, Infinity);
export const isPreemption = check<{ serial: number; for: string }>({ serial: amount, for: taskId }, Infinity);

export const isExcuse = check<Excuse>({ agent: word, fromMs: amount, untilMs: amount });

const notice = { subject: text(400), from: text(300) };
const isFound = check({
  ...notice,
  state: v.literal('found'),
  owner: v.picklist(['repository', 'machine']),
  message: text(600),
});
const isOver = check({ ...notice, state: v.picklist(['mended', 'left']) });
export const isTroubleNotice = (value: unknown): value is TroubleNotice => isFound(value) || isOver(value);

const fault = v.object({ repo: word, stops: v.picklist(['all', 'forge']), why: text(500) });
const served = { queue: text(300), control: v.boolean(), agents: v.array(word), repos: v.array(word), slots: amount };
const models = v.optional(v.record(word, v.nullable(v.string())));
export const isWorkerReport = check<WorkerReport>(
  { worker: text(300), name: v.optional(word), ...served, models, faults: v.array(fault) },
  32_768,
);

const alert = { id: text(200), kind: v.picklist(CHANGE_ALERTS), message: text(1000), task: v.optional(taskId) };
export const isAlertNotice = check<Omit<Alert, 'at'>>(alert);

const action = v.picklist(ORDER_ACTIONS);
const hasFormOfOrder = check<Order>({ action, agent: v.optional(word), machine: v.optional(text(300)), by: text(200) });
export const isOrder = (value: unknown): value is Order =>
  hasFormOfOrder(value) &&
  (value.machine === undefined
    ? value.agent !== undefined || !needsAgent(value.action)
    : value.agent === undefined && ['drain', 'resume'].includes(value.action));

export const isHoldUp = check<HoldUp>({ task: taskId, serial: amount, why: v.nullable(text(400)) });
export const isCanceller = check<{ by: string }>({ by: text(200) });

const grant = { ...requestId, agent: word, policyVersion: amount, capacity: amount, reason: text(4000) };
export const isGrant = check<Grant>(grant, Infinity);

const error = v.nullable(v.object({ code: word, message: text(4000) }));
const attempt = { number: amount, key: word, agent: word, outcome: word, error, spend };
export const isAttempt = check<Attempt>({ ...attempt, nextDelayMs: v.nullable(amount) }, Infinity);
