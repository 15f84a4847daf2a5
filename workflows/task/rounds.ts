import { MAX_COMMENTS } from '../../core/review/decision.js';
import type { Conflict, Finding, Work } from '../../core/review/evidence.js';
import type { PlacedComment } from '../../core/task/assignment.js';
import { NO_REPETITION, repeat, type Repetition } from '../../core/task/attempt.js';
import type { Plan } from '../../core/task/plan.js';
import type { Problem } from '../../core/util/errors.js';
import { oneLine, plural, tail } from '../../core/util/text.js';
import type { TaskState } from './state.js';

/** Each has its own limit, so that the long output of a check does not push out what a person has said. */
const [MAX_NOTES_LENGTH, MAX_FINDINGS_LENGTH] = [100_000, 24_000];

/** A task's rounds of work and review: what the next has to answer, and what the earlier ones have shown. */
export class Rounds {
  number = 1;
  /** What people have asked for. Unlike findings, these hold for every later round. */
  readonly notes: string[] = [];
  /** The same for their comments on lines. */
  comments: PlacedComment[] = [];
  /** Answers and notes that came within a round. */
  replies = 0;
  /** Until a person has seen how it was resolved. */
  conflict: Conflict | null = null;
  /** The last work that a person approved. */
  approved: Work | null = null;
  /** The last work that a person approved or sent back. A retry or an answer does not show that they read it. */
  seen: Work | null = null;
  /** Its checks failed on the base too. `own` once a person has said that mending that is this task's job. */
  brokenBase: 'found' | 'own' | undefined;
  /** Findings that no later round answers. They hold until a person has decided at a gate. */
  held: Finding[] = [];
  /** A person has handed in commits since the last decision. Whoever that was, the work then needs approval. */
  isAmended = false;
  lastReviewed = 1;
  /** Rounds for conflicts that were found before the work's turn to land, and the task's wakes at the last look for one. */
  forestalled = 0;
  lookedAt = 0;
  private findings: Finding[] = [];
  /** Rounds that rules have asked for since a person last stepped in. */
  private reworks = 0;
  private repeated: Repetition = NO_REPETITION;

  constructor(private readonly state: TaskState) {}

  get feedback(): string | null {
    const notes = tail(this.notes.join('\n\n'), MAX_NOTES_LENGTH);
    const findings = tail(this.findings.map(({ message }) => message).join('\n\n'), MAX_FINDINGS_LENGTH);
    return [notes, findings].filter(Boolean).join('\n\n') || null;
  }

  begin(findings = this.findings): void {
    this.findings = findings;
    this.number += 1;
    const why = findings[0]?.message ?? this.notes.at(-1) ?? '';
    Object.assign(this.state.view, { tested: null, sentBack: `it was sent back. ${oneLine(why, 400)}` });
    const cause = findings.length > 0 ? plural(findings.length, 'finding') : "a person's note";
    const data = { round: this.number, rules: findings.map(({ rule }) => rule) };
    this.state.trail.note('planner', 'rework', `Round ${this.number} answers ${cause}.`, data);
  }

  /** Begins a round for the findings, or returns them as a problem for a person once rounds have stopped helping. */
  sendBack(findings: Finding[], { idempotent, reworkRounds, escalation }: Plan): Problem | undefined {
    const problem = { code: findings[0]?.rule ?? 'rework', message: findings.map((one) => one.message).join('\n\n') };
    this.repeated = repeat(this.repeated, problem);
    this.findings = findings;
    if (!idempotent || this.reworks >= reworkRounds || this.repeated.times >= escalation.repeats) return problem;
    this.reworks += 1;
    this.begin();
    return undefined;
  }

  restart(notes: string[]): void {
    this.reworks = 0;
    this.repeated = NO_REPETITION;
    this.notes.push(...notes);
  }

  /** Gives the next attempt these words, in the same round. */
  reply(notes: readonly string[]): void {
    this.notes.push(...notes);
    this.replies += notes.length;
  }

  comment(comments: readonly PlacedComment[]): void {
    this.comments = [...this.comments, ...comments].slice(-MAX_COMMENTS);
  }

  hold(findings: readonly Finding[]): void {
    this.held = [...this.held.filter(({ rule }) => !findings.some((one) => one.rule === rule)), ...findings];
  }

  markForestalled(): void {
    this.forestalled += 1;
  }

  markLooked(wakes: number): void {
    this.lookedAt = wakes;
  }

  markSeen(): void {
    this.seen = this.state.view.work;
  }

  markAmended(): void {
    this.isAmended = true;
  }

  markReviewed(): void {
    this.lastReviewed = this.number;
  }

  /** The findings of earlier rounds are answered, and a conflict at delivery gets rework rounds of its own. */
  markDecided(approved: Work | null): void {
    Object.assign(this, { findings: [], reworks: 0, conflict: null, approved: approved ?? this.approved });
    Object.assign(this, { held: [], isAmended: false, forestalled: 0 });
  }

  markConflict(work: Work, paths: string[]): void {
    this.conflict = { work, paths };
  }

  markBase(broken: Rounds['brokenBase'], findings = this.findings): void {
    this.brokenBase = broken;
    this.findings = findings;
  }
}
