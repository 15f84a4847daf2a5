import { type Case, diagnose } from '../../core/diagnosis.js';
import { gateDigest, type GateIdentity } from '../../core/digest.js';
import type { Work } from '../../core/evidence.js';
import type { Diagnosis } from '../../core/view.js';

export interface Researcher {
  /** Explains a failure, proposes a remedy, and names the escalation by a digest of what it is about. */
  research(facts: Case & { gate: GateIdentity; work: Work | null }): Promise<Diagnosis & { digest: string }>;
}

export const researcher: Researcher = {
  async research({ gate, work, ...facts }) {
    const digest = gateDigest(gate, { problem: facts.problem, work, lastAttempt: facts.attempts.at(-1)?.key });
    return { ...diagnose(facts), digest };
  },
};
