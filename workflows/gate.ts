import { ApplicationFailure, condition, defineSignal, defineUpdate, setHandler } from '@temporalio/workflow';
import {
  type Decision,
  DECISION_EXAMPLE,
  DECISION_KINDS,
  type DecisionKind,
  type Gate,
  gateRefusal,
  readDecision,
} from '../core/decision.js';
import type { Problem } from '../core/errors.js';
import { isRecord } from '../core/json.js';
import { UPDATE } from '../core/protocol.js';
import type { Trail } from './trail.js';

export const DECISION_MEANING: Record<DecisionKind, string> = {
  approve: 'Approve the work, so that it is delivered',
  reject: 'End the task without delivering',
  rework: 'Send the work back to an agent, with a note',
  retry: 'Take up an escalated task where it failed',
};

/** Where a workflow waits for a person. One gate is open at a time, and takes one decision. */
export class Gatekeeper {
  private open: Gate | null = null;
  private decision: Decision | undefined;
  private readonly closed: string[] = [];
  private readonly answered = new Map<string, Problem | undefined>();

  constructor(private readonly trail: Trail) {
    for (const kind of DECISION_KINDS) {
      const description = `${DECISION_MEANING[kind]}. Send ${DECISION_EXAMPLE}; the User Metadata tab has it ready.`;
      setHandler(defineSignal<[unknown]>(kind), (message) => void this.receive(kind, message), { description });
    }

    const kindOf = (message: unknown): unknown => (isRecord(message) ? (message.decision ?? 'approve') : undefined);
    setHandler(
      defineUpdate<{ accepted: true }, [unknown]>(UPDATE.decide),
      (message) => {
        const refusal = this.receive(kindOf(message), message);
        if (refusal) throw ApplicationFailure.nonRetryable(refusal.message, refusal.code);
        return { accepted: true };
      },
      {
        description:
          'Decide, and hear at once if it is refused. Send { "decision": "approve", "digest", "by", "note" }.',
        // Only the shape is checked here. A validator leaves no trace, and a stale decision belongs in the audit.
        validator: (message) => {
          const checked = readDecision(kindOf(message), message);
          if ('refusal' in checked)
            throw ApplicationFailure.nonRetryable(checked.refusal.message, checked.refusal.code);
        },
      },
    );
  }

  /** The number that the next gate will have. */
  get nextNumber(): number {
    return this.closed.length + 1;
  }

  /** Undefined if nobody decided in time, or before the question became moot. */
  async ask(gate: Gate, timeoutMs?: number, isMoot = (): boolean => false): Promise<Decision | undefined> {
    this.open = gate;
    this.decision = undefined;
    const decided = (): boolean => this.decision !== undefined || isMoot();
    try {
      if (timeoutMs === undefined) await condition(decided);
      else await condition(decided, timeoutMs, { summary: 'Time for a person to answer' });
      return this.decision;
    } finally {
      this.close();
    }
  }

  private close(): void {
    if (this.open) this.closed.push(this.open.digest);
    this.open = null;
  }

  private receive(kind: unknown, message: unknown): Problem | undefined {
    const checked = readDecision(kind, message);
    const requestId = 'decision' in checked ? checked.decision.requestId : undefined;
    if (requestId !== undefined && this.answered.has(requestId)) return this.answered.get(requestId);
    const refusal = 'refusal' in checked ? checked.refusal : gateRefusal(checked.decision, this.open, this.closed);
    if (requestId !== undefined) this.answered.set(requestId, refusal);
    if (refusal) {
      this.trail.refuse(String(kind), refusal);
    } else if ('decision' in checked) {
      const { decision } = checked;
      // Closed here and not when the workflow wakes, as a second decision may come in the same workflow task.
      this.close();
      this.decision = decision;
      const said = decision.note === undefined ? '' : `: ${decision.note}`;
      const message = `${decision.by} decided to ${decision.kind}${said}`;
      this.trail.note({ role: 'person', event: decision.kind, message, data: { ...decision } });
    }
    return refusal;
  }
}
