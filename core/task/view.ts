import type { Question } from '../agents/report.js';
import type { AuditEntry } from '../audit/entry.js';
import { type ChangeDetails, targetOf } from '../change/change.js';
import { MEMO_KEY } from '../protocol/messages.js';
import { SEARCH_ATTRIBUTES } from '../protocol/names.js';
import type { Gate } from '../review/decision.js';
import type { Evidence, Work } from '../review/evidence.js';
import type { Priority } from '../routing/needs.js';
import type { Claim } from '../routing/slot-request.js';
import type { Proposal } from '../schemas/change.js';
import type { Task } from '../schemas/task.js';
import { isoTime } from '../util/duration.js';
import type { Problem } from '../util/errors.js';
import { isRecord, type Json } from '../util/json.js';
import { clip, oneLine } from '../util/text.js';
import type { Attempt } from './attempt.js';
import { type Plan, startAtMsOf } from './plan.js';
import { NO_SPEND, type Spend } from './spend.js';
import { isFinal, type Stage, type TaskStatus } from './states.js';

/** A task at a glance. Temporal keeps it in the workflow's memo, so it can be read while no worker runs. */
export interface TaskSummary {
  id: string;
  generation: number;
  title: string;
  type: string | null;
  repo: string | null;
  labels: string[];
  priority: Priority;
  status: TaskStatus;
  stage: Stage;
  /** What has to happen next, in words. Null once the task has ended. */
  waitingFor: string | null;
  /** A task before it that waits for a person, while this one can do nothing until then. */
  heldUpBy: string | null;
  agent: string | null;
  gate: Gate | null;
  pullRequest: PullRequest | null;
  error: Problem | null;
  spend: Spend;
  /** Whose key signed the submission. Null without `access`. */
  submittedBy: string | null;
  /** The name that its submitter's client gave. Nothing vouches for it. */
  submitter?: string;
  submittedAt: string;
  scheduledAt: string | null;
  updatedAt: string;
}

export interface PullRequest {
  number: number;
  url: string;
  /** The commit that Yardmaster last pushed to it, or took in from it. */
  head: string;
  /** The work in that commit. */
  work: Work;
  /** Its reviews and comments that have gone to an agent. */
  answered: (number | string)[];
}

/** The Researcher's account of a failure. */
export interface Diagnosis {
  summary: string;
  evidence: string[];
  remedy: string;
}

/** A message that was not acted on, and why. */
export interface Refusal extends Problem {
  at: string;
  signal: string;
}

export interface TaskView extends TaskSummary {
  task: Task | null;
  plan: Plan | null;
  /** A job's is what its agent returned. A code task's is `{ commit, branch, head }`, once delivered. */
  result: Json;
  work: Work | null;
  /** The same as `work`, from when it passes its checks and review until it is sent back. Others may build on it. */
  tested: Work | null;
  /** Why it was last sent back to an agent. */
  sentBack: string | null;
  /** Keys of attempts that gave no account of their edits, newest first. Their checkpoints are newer than `work`. */
  unfinished: string[];
  attempts: Attempt[];
  /** The agent's own account of the last round. */
  summary: string | null;
  /** What the agent has asked, until it is answered. */
  question: Question | null;
  evidence: Evidence | null;
  diagnosis: Diagnosis | null;
  refusals: Refusal[];
  audit: AuditEntry[];
  /** Only a change has this. It has no `task`, `plan` or `attempts`. */
  change?: ChangeDetails;
}

export interface TaskMemo {
  /** The version of this format. */
  format: 1;
  summary: TaskSummary;
  claim: Claim | null;
  /** From the submitter, who starts several tasks at once: it keeps them in their order all the same. */
  orderMs?: number;
}

export function taskMemoOf(memo: Record<string, unknown> | undefined): TaskMemo | undefined {
  const isTaskMemo = (value: unknown): value is TaskMemo => isRecord(value) && isRecord(value.summary);
  const value = memo?.[MEMO_KEY];
  return isTaskMemo(value) ? value : undefined;
}

export const submitterOf = ({ submittedBy, submitter }: TaskSummary): string | undefined => submittedBy ?? submitter;

export function isOf(task: TaskSummary, { submitter, repo }: { submitter?: string; repo?: string }): boolean {
  return (submitter === undefined || submitterOf(task) === submitter) && (repo === undefined || task.repo === repo);
}

export function titleOf(task: Partial<Task>): string {
  return oneLine(task.title ?? task.prompt?.trim().split('\n')[0] ?? task.type ?? 'job', 100);
}

/** What a task waits for while it needs nothing but the control worker and the ledger. */
export const ADMISSION = 'a control worker to admit it';
export const NEXT_STAGE = 'its next stage';

/** A task that no worker has seen yet. */
export function initialSummary(id: string, task: Task | null, submittedAtMs: number): TaskSummary {
  const startAtMs = task ? startAtMsOf(task, submittedAtMs) : undefined;
  return {
    id,
    generation: 1,
    title: task ? titleOf(task) : id,
    type: task?.type ?? null,
    repo: task?.repo ?? null,
    labels: task?.labels ?? [],
    priority: task?.priority ?? 'normal',
    status: startAtMs !== undefined && startAtMs > submittedAtMs ? 'scheduled' : 'queued',
    stage: 'plan',
    waitingFor: ADMISSION,
    heldUpBy: null,
    agent: null,
    gate: null,
    pullRequest: null,
    error: null,
    spend: NO_SPEND,
    submittedBy: null,
    submittedAt: isoTime(submittedAtMs),
    scheduledAt: startAtMs === undefined ? null : isoTime(startAtMs),
    updatedAt: isoTime(submittedAtMs),
  };
}

export function bareView(summary: TaskSummary, task: Task | null): TaskView {
  const details = {
    plan: null,
    result: null,
    work: null,
    tested: null,
    sentBack: null,
    summary: null,
    question: null,
    evidence: null,
    diagnosis: null,
  };
  return { ...summary, ...details, task, unfinished: [], attempts: [], refusals: [], audit: [] };
}

export function summaryOf(view: TaskView): TaskSummary {
  const {
    task,
    plan,
    result,
    work,
    tested,
    sentBack,
    unfinished,
    attempts,
    evidence,
    diagnosis,
    refusals,
    audit,
    change,
    summary,
    question,
    ...rest
  } = view;
  return {
    ...rest,
    error: view.error && { ...view.error, message: clip(view.error.message, 400) },
    gate: view.gate && { ...view.gate, reason: clip(view.gate.reason, 400) },
  };
}

export function mayBeMergedLate({ status, pullRequest }: TaskSummary): boolean {
  return isFinal(status) && status !== 'succeeded' && Boolean(pullRequest);
}

export function agentAtWork({ status, stage, agent }: TaskSummary): string | null {
  return status === 'running' && stage === 'implement' ? agent : null;
}

/** Why a note cannot reach the task's agent now, if it cannot. */
export function obstacleToNote({ id, status, stage, gate }: TaskSummary, idempotent: boolean): Problem | undefined {
  const refuse = (why: string): Problem => ({ code: 'not_listening', message: `Task ${id} ${why}.` });
  if (gate) return refuse(`waits for a person. Use ${gate.asks ? 'answer' : 'rework'}`);
  if (isFinal(status)) return refuse(`has ended as ${status}`);
  if (!['plan', 'implement', 'test', 'review'].includes(stage))
    return refuse('has left its agent, and is being delivered');
  return status === 'running' && !idempotent
    ? refuse('is not idempotent, so it cannot be stopped and run again')
    : undefined;
}

/** With the one that is under way. */
export function attemptsOf(view: TaskView): Pick<Attempt, 'number' | 'agent'>[] {
  const { attempts } = view;
  const agent = agentAtWork(view);
  return agent === null ? attempts : [...attempts, { number: (attempts.at(-1)?.number ?? 0) + 1, agent }];
}

/** A workflow that is terminated runs no code, so its last word still says that it is at work. */
export function asTerminated<T extends TaskSummary>(last: T): T {
  if (isFinal(last.status)) return last;
  const error = { code: 'terminated', message: 'The workflow was ended from outside, in Temporal.' };
  return { ...last, status: 'cancelled', waitingFor: null, heldUpBy: null, gate: null, error };
}

type AttributeKeys = typeof SEARCH_ATTRIBUTES;
export type Attribute =
  | { key: AttributeKeys['status' | 'agent' | 'type']; value: string }
  | { key: AttributeKeys['labels']; value: string[] };

export function attributesOf({ status, agent, type, labels }: TaskSummary): Attribute[] {
  const attributes: Attribute[] = [{ key: SEARCH_ATTRIBUTES.status, value: status }];
  if (agent !== null) attributes.push({ key: SEARCH_ATTRIBUTES.agent, value: agent });
  if (type !== null) attributes.push({ key: SEARCH_ATTRIBUTES.type, value: type });
  if (labels.length > 0) attributes.push({ key: SEARCH_ATTRIBUTES.labels, value: labels });
  return attributes;
}

/** A change is listed as a task is, with its target as its label. */
export function changeSummary(id: string, proposal: Proposal, submittedAtMs: number): TaskSummary {
  const target = targetOf(proposal);
  const title = `${target}: ${proposal.reason}`;
  return initialSummary(id, { title, type: proposal.target, labels: [target] }, submittedAtMs);
}
