import type { AuditEntry } from '../audit/entry.js';
import type { Decision, LineComment } from './decision.js';

/** What a person has told the agent. */
export interface Direction {
  /** As in "ada asked for this". */
  title: string;
  at: string;
  note: string | undefined;
  comments: LineComment[];
}

const DIRECTING = ['approve', 'rework', 'retry', 'answer'];

/** What people have said since they last read the work, which the present round answers. */
export function directionsIn(audit: readonly AuditEntry[]): Direction[] {
  const decisions = audit.filter(({ role, event }) => role === 'person' && DIRECTING.includes(event));
  // The first of two approvals is of this very round.
  const opened = audit.findLast(({ role, event }) => role === 'gate' && event === 'opened')?.seq ?? Infinity;
  const earlier = decisions.filter(({ event, seq }) => event !== 'approve' || seq < opened);
  const from = earlier.findLastIndex(({ event }) => event === 'rework' || event === 'approve');
  return earlier.slice(Math.max(0, from)).flatMap(({ at, event, data }) => {
    const { by = '', note, comments = [] }: Partial<Decision> = data ?? {};
    if (event === 'approve' || (!note && comments.length === 0)) return [];
    return { title: `${by} ${event === 'answer' ? 'answered' : 'asked for this'}`, at, note, comments };
  });
}
