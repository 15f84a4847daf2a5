import { type AccessRole, isSignature, type Signature } from '../security/signature.js';
import type { Budget } from '../task/spend.js';
import { durationFault } from '../util/duration.js';
import type { Problem } from '../util/errors.js';
import { isRecord } from '../util/json.js';
import { clip } from '../util/text.js';

export const DECISION_KINDS = ['approve', 'reject', 'rework', 'retry', 'answer', 'amend'] as const;
export type DecisionKind = (typeof DECISION_KINDS)[number];

export type Answer = Exclude<DecisionKind, 'amend'>;

export type Risk = 'low' | 'medium' | 'high';

/** A question to a person. A decision counts only if it names the digest. */
export interface Gate {
  kind: 'approval' | 'escalation';
  number: number;
  digest: string;
  reason: string;
  risk: Risk;
  openedAt: string;
  /** Gates that share a cause raise one alert between them. */
  cause?: string;
  /** An escalation at which an agent has asked something. */
  asks?: true;
  /** Of a change: `policy` or `traffic/NAME`. */
  target?: string;
  /** Who has approved so far, where it takes more than one person. */
  approvals?: string[];
}

/** Sorts as text: the riskiest first, and of equal ones the oldest. */
export function placeInInbox({ id, gate }: { id: string; gate: Gate }): string {
  return `${['high', 'medium', 'low'].indexOf(gate.risk)} ${gate.openedAt} ${id}`;
}

export interface LineComment {
  path: string;
  /** From 1, in the file as the work has it. */
  line: number;
  text: string;
}

/** A person's commits: the id of the last, and a git bundle in base64. */
export interface Amendment {
  commit: string;
  bundle: string;
}

export interface Decision extends Partial<Amendment> {
  kind: DecisionKind;
  digest: string;
  by: string;
  note?: string;
  /** Lets a sender that is unsure send it again: a repeat gets the same answer, and leaves no trace. */
  requestId?: string;
  /** With `rework`. */
  comments?: LineComment[];
  /** With `retry`: the agent to use from here on. */
  agent?: string;
  /** With `retry`: new caps for the task. */
  budget?: Budget;
  signature?: Signature;
}

const ANSWERS: Record<Gate['kind'], readonly Answer[]> = {
  approval: ['approve', 'reject', 'rework'],
  escalation: ['retry', 'rework', 'reject'],
};

/** No agent made a change, so none can rework it. `amend` goes wherever `rework` does, and takes more than a word. */
export function answersTo({ kind, target, asks }: Pick<Gate, 'kind' | 'target' | 'asks'>): Answer[] {
  const usual = ANSWERS[kind].filter((answer) => answer !== 'rework' || target === undefined);
  return asks ? ['answer', ...usual] : usual;
}

/** Who may answer it under `access`, beside an admin. */
export function rolesAt({ kind, target }: Pick<Gate, 'kind' | 'target'>): AccessRole[] {
  if (target === 'policy') return [];
  return kind === 'approval' ? ['approver'] : ['approver', 'operator'];
}

export const MAX_NOTE_LENGTH = 8000;
export const MAX_COMMENTS = 50;
export const MAX_COMMENT_LENGTH = 2000;
/** It travels in the task's history. */
export const MAX_AMENDMENT_BYTES: number = 512 * 1024;
export const DECISION_EXAMPLE = '{ "digest": "d…", "by": "your name", "note": "…" }';

/** The answer of the `decide` update. */
export interface Accepted {
  accepted: true;
  /** How many more people have to approve. */
  awaited: number;
}

export type Checked = { decision: Decision } | { refusal: Problem };

const refuse = (code: string, message: string): Checked => ({ refusal: { code, message } });
const malformed = (what: string): Checked =>
  refuse('malformed_decision', `${what} Send one object: ${DECISION_EXAMPLE}`);

/** Reads whatever arrived in a signal or an update. It never throws, since that would fail the workflow task. */
export function readDecision(kind: unknown, message: unknown): Checked {
  if (!isRecord(message)) return malformed(`The message is ${describeValue(message)}.`);
  const known = DECISION_KINDS.find((candidate) => candidate === kind);
  if (!known) return refuse('malformed_decision', `"decision" must be one of ${DECISION_KINDS.join(', ')}.`);

  const { digest } = message;
  const [by, note, agent, budget] = [message.by, message.note, message.agent, message.budget].map(
    (v) => v ?? undefined,
  );
  if (typeof digest !== 'string' || digest === '') return malformed(`"digest" is ${describeValue(digest)}.`);
  if (!isOptionalText(by, 200)) return malformed('"by" must be a name of up to 200 characters.');
  if (!isOptionalText(note, MAX_NOTE_LENGTH)) {
    return malformed(`"note" must be text of up to ${MAX_NOTE_LENGTH} characters.`);
  }
  const comments = known === 'rework' ? (message.comments ?? []) : [];
  if (!Array.isArray(comments) || comments.length > MAX_COMMENTS || !comments.every(isComment))
    return malformed(
      `"comments" must be up to ${MAX_COMMENTS} of { "path", "line", "text" }, each with up to ${MAX_COMMENT_LENGTH} characters.`,
    );
  if (known === 'rework' && !note?.trim() && comments.length === 0)
    return malformed('Rework needs a "note" that says what to change, or "comments".');
  if (known === 'answer' && !note?.trim()) return malformed('The answer goes in "note".');
  const decision: Decision = { kind: known, digest: clip(digest, 64), by: by || 'unknown', note: note || undefined };
  if (isOptionalText(message.requestId, 64)) decision.requestId = message.requestId;
  if (isSignature(message.signature)) {
    const { key, value, delegation } = message.signature;
    decision.signature = { key, value, ...(delegation && { delegation }) };
  } else if (message.signature) return malformed('"signature" must be as yardmaster approve --print gives it.');
  if (comments.length > 0) decision.comments = comments.map(({ path, line, text }) => ({ path, line, text }));
  if (known === 'amend') {
    const { commit, bundle } = message;
    const fits = typeof bundle === 'string' && bundle.length <= Math.ceil(MAX_AMENDMENT_BYTES / 3) * 4;
    return fits && typeof commit === 'string' && /^[0-9a-f]{40}$/.test(commit)
      ? { decision: { ...decision, commit, bundle } }
      : refuse(
          'malformed_decision',
          'Send "commit", and a "bundle" of up to 512 KB in base64, as yardmaster amend does.',
        );
  }
  if (known !== 'retry') return { decision };

  if (!isOptionalText(agent, 64)) return malformed('"agent" must be the name of an agent.');
  if (budget !== undefined && !isBudget(budget)) {
    return malformed('"budget" may hold "usd" and "tokens" (positive numbers) and "time" (a duration).');
  }
  return { decision: { ...decision, agent: agent || undefined, budget } };
}

/** Says why a well-formed decision does not apply, or nothing if it does. `past` holds the digests of closed gates. */
export function gateRefusal(decision: Decision, open: Gate | null, past: readonly string[]): Problem | undefined {
  const wasOpen = past.includes(decision.digest);
  if (!open) {
    const message = wasOpen ? `Gate ${decision.digest} has been decided and is closed.` : 'No gate is open.';
    return { code: 'gate_closed', message };
  }
  if (decision.digest !== open.digest) {
    const why = wasOpen
      ? 'belongs to an earlier gate, and the work has moved on since'
      : 'is not that of the open gate';
    return { code: 'stale_digest', message: `Digest ${decision.digest} ${why}. Look at the task again.` };
  }
  if (!answersTo(open).includes(decision.kind === 'amend' ? 'rework' : decision.kind)) {
    const message = `This ${open.kind} takes ${answersTo(open).join(', ')}; it does not take ${decision.kind}.`;
    return { code: 'wrong_decision', message };
  }
  return undefined;
}

function isOptionalText(value: unknown, maxLength: number): value is string | undefined {
  return value === undefined || (typeof value === 'string' && value.length <= maxLength);
}

function isComment(value: unknown): value is LineComment {
  const { path, line, text } = isRecord(value) ? value : {};
  const isText = (one: unknown): boolean =>
    typeof one === 'string' && one.trim() !== '' && one.length <= MAX_COMMENT_LENGTH;
  return isText(path) && isText(text) && Number.isSafeInteger(line) && Number(line) > 0;
}

function isBudget(value: unknown): value is Budget {
  return (
    isRecord(value) &&
    Object.entries(value).every(([key, cap]) =>
      key === 'time'
        ? typeof cap === 'string' && !durationFault(cap)
        : (key === 'usd' || key === 'tokens') && typeof cap === 'number' && cap > 0,
    )
  );
}

export function describeValue(value: unknown): string {
  if (value === undefined || value === null) return 'missing';
  if (value === '') return 'empty';
  if (Array.isArray(value)) return 'a list';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

export function rejectedBy({ by, note }: Pick<Decision, 'by' | 'note'>, about = ''): Problem {
  return { code: 'rejected', message: `Rejected by ${by}${note === undefined ? '.' : `: ${note}`} ${about}`.trim() };
}

export function gateExpired(after: string | undefined): Problem {
  return { code: 'gate_expired', message: `Nobody approved it within gates.expire, ${after}.` };
}
