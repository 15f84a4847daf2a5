/** What the roles do for every change, whatever its target: admit it, review it, and sign its record. */
import {
  type ChangeDetails,
  type ChangePlan,
  type ChangeRecord,
  reasonsToAsk,
  targetOf,
  unusualSize,
} from '../../core/change/change.js';
import { taskWorkflowId } from '../../core/protocol/names.js';
import { gateDigest, type GateIdentity, sha256 } from '../../core/review/digest.js';
import type { Finding } from '../../core/review/evidence.js';
import { commonOpening } from '../../core/scheduling/calendar.js';
import { type Proposal, proposalSchema } from '../../core/schemas/change.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import type { Policy } from '../../core/schemas/policy.js';
import { authorise } from '../../core/security/access.js';
import { isFinal } from '../../core/task/states.js';
import { bareView, changeSummary, initialSummary, taskMemoOf, type TaskView } from '../../core/task/view.js';
import { HOUR, isoTime } from '../../core/util/duration.js';
import type { Problem } from '../../core/util/errors.js';
import { withoutSignature } from '../../core/util/json.js';
import type { Ledger } from '../../ledger/database.js';
import { latestEntries } from '../../ledger/tables/entries.js';
import { joinQueue, leaveQueue, readQueue } from '../../ledger/tables/merge-queue.js';
import { currentPolicy } from '../../ledger/tables/policies.js';
import { claimTask } from '../../ledger/tables/tasks.js';
import { accessOf } from '../../ledger/tables/tokens.js';
import { describeWorkflow } from '../adapters/workflows.js';

export type ChangeAdmission =
  | { kind: 'known'; view: TaskView }
  | { kind: 'refused'; view: TaskView; problem: Problem }
  | { kind: 'admitted'; view: TaskView & { change: ChangeDetails }; proposal: Proposal; policy: Policy };

export interface ChangeRoles {
  /** `isOwn` is set for a change that the Monitor has started, which nobody signs. */
  admitChange(application: {
    id: string;
    input: unknown;
    submittedAtMs: number;
    claimant: string;
    isOwn: boolean;
  }): Promise<ChangeAdmission>;
  /** Says why not, if the target has had its changes for the hour. */
  checkRate(request: { id: string; target: string }): Promise<Problem | null>;
  reviewChange(request: {
    target: string;
    plan: ChangePlan;
    findings: Finding[];
    gate: GateIdentity;
  }): Promise<{ digest: string; findings: Finding[]; reasons: string[] }>;
  digestOf(request: { gate: GateIdentity; about: unknown }): Promise<string>;
  /** Also gives the target back. */
  signRecord(record: ChangeRecord): Promise<NonNullable<ChangeDetails['record']>>;
}

export function createChangeRoles(ledger: Ledger): ChangeRoles {
  const { pool } = ledger;

  /** The newest first. */
  async function reviewed(target: string): Promise<{ subject: string; at: string; size: number }[]> {
    const entries = await latestEntries(ledger, { events: ['change-reviewed'] }, 2000);
    return entries
      .map(({ subject, at, data }) => ({ subject, at, ...JSON.parse(data) }))
      .filter((entry) => entry.target === target);
  }

  async function takeTarget(id: string, target: string): Promise<Problem | undefined> {
    await joinQueue(ledger, target, { task: id, at: isoTime(Date.now()) });
    for (const { task: other } of await readQueue(ledger, target)) {
      if (other === id) break;
      const workflow = await describeWorkflow(taskWorkflowId(pool, other));
      if (workflow?.status.name === 'RUNNING' && !isFinal(taskMemoOf(workflow.memo)?.summary.status ?? 'queued')) {
        return {
          code: 'change_under_way',
          message: `${other} is changing ${target}. Wait for it, or end it: yardmaster cancel ${other}`,
        };
      }
      await leaveQueue(ledger, other);
    }
    return undefined;
  }

  return {
    async admitChange({ id, input, submittedAtMs, claimant, isOwn }) {
      const { content, signature } = withoutSignature(input);
      const { value: proposal, faults } = parseWith(proposalSchema, content);
      const view = bareView(
        proposal ? changeSummary(id, proposal, submittedAtMs) : initialSummary(id, null, submittedAtMs),
        null,
      );
      const claim = await claimTask(
        ledger,
        { id, contentHash: sha256(content ?? null), claimant, generation: 1 },
        view,
      );
      if (!claim.claimed) return { kind: 'known', view: claim.view };
      if (faults)
        return {
          kind: 'refused',
          view,
          problem: { code: 'invalid_change', message: faults.slice(0, 20).map(describeFault).join('\n') },
        };

      const [{ policy }, access] = [await currentPolicy(ledger), await accessOf(ledger)];
      const signer =
        access && !isOwn
          ? authorise(access, pool, { action: 'propose', id, content: sha256(content) }, signature)
          : undefined;
      if (typeof signer === 'object') return { kind: 'refused', view, problem: signer };
      const target = targetOf(proposal);
      const change = {
        target,
        reason: proposal.reason,
        proposer: signer ?? proposal.by,
        summary: [],
        steps: [],
        applied: 0,
        snapshot: null,
        record: null,
      };
      const described = { ...view, submittedBy: signer ?? null, change };
      const problem = await takeTarget(id, target);
      return problem
        ? { kind: 'refused', view: described, problem }
        : { kind: 'admitted', view: described, proposal, policy };
    },

    async checkRate({ id, target }) {
      const { perHour } = (await currentPolicy(ledger)).policy.changes;
      const recent = (await reviewed(target)).filter(
        ({ subject, at }) => !subject.endsWith(id) && Date.now() - Date.parse(at) < HOUR,
      );
      const oldest = recent[perHour - 1];
      if (!oldest) return null;
      const message = `${target} has had ${perHour} changes within the hour, which is changes.perHour. Try again at ${isoTime(Date.parse(oldest.at) + HOUR)}.`;
      return { code: 'too_many_changes', message };
    },

    async reviewChange({ target, plan, findings: given, gate }) {
      const rules = (await currentPolicy(ledger)).policy.changes;
      const { hours } = rules.autoApprove;
      const isInHours =
        hours === undefined || (commonOpening([hours], Date.now())?.opensAtMs ?? Infinity) <= Date.now();
      const findings = [
        ...given,
        ...unusualSize(
          plan,
          (await reviewed(target)).slice(0, 20).map(({ size }) => size),
        ),
      ];
      return {
        digest: gateDigest(gate, plan.terms),
        findings,
        reasons: reasonsToAsk(plan, findings, rules, isInHours),
      };
    },

    digestOf: async ({ gate, about }) => gateDigest(gate, about),

    async signRecord(record) {
      await leaveQueue(ledger, record.id);
      return { ...record, signature: ledger.signer.sign(record) };
    },
  };
}
