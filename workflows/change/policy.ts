import type { PolicyPlan } from '../../activities/change/policy-target.js';
import type { ChangeDetails, ChangePlan, StepVerdict } from '../../core/change/change.js';
import { reviewRevocations } from '../../core/change/policy-review.js';
import type { CheckResult, Finding } from '../../core/review/evidence.js';
import type { PolicyProposal } from '../../core/schemas/change.js';
import type { ChangeRules } from '../../core/schemas/governance.js';
import type { Policy } from '../../core/schemas/policy.js';
import { toMs } from '../../core/util/duration.js';
import type { Problem } from '../../core/util/errors.js';
import type { Json } from '../../core/util/json.js';
import { changeRoles, type Target } from './target.js';

/** The fleet's policy. A change of it has one step, which is a trial if it is watched. */
export class PolicyChange implements Target {
  readonly asksAtEachStep = false;
  readonly restoration = 'Restored the last stable state.';
  isTouched = false;
  private trial: ChangeRules['trial'];
  private planned!: PolicyPlan;
  private version = 0;
  private sinceMs = 0;

  /** The rules for the trial are those of the stable policy, so that a change cannot loosen its own. */
  constructor(
    private readonly id: string,
    private readonly details: ChangeDetails,
    private readonly proposal: PolicyProposal,
    private readonly inForce: Policy,
  ) {
    const { trial } = inForce.changes;
    this.trial = { ...trial, share: proposal.share ?? trial.share, watch: proposal.watch ?? trial.watch };
  }

  private get isWatched(): boolean {
    return this.trial.share < 100 || toMs(this.trial.watch) > 0;
  }

  private get isAllOrNothing(): boolean {
    return this.planned.changes.some(({ path }) => /^access(\.|$)|^repos\.[^.]+\.remote$/.test(path));
  }

  async plan(): Promise<ChangePlan | Problem> {
    const planned = await changeRoles('Planner: compare the policies').planPolicy(this.proposal);
    if ('code' in planned) return planned;
    this.planned = planned;
    const { stable, hash, summary, changes, isRollback } = planned;
    // Anyone who reaches Temporal can cancel a trial, and so could bring back a person who has been removed.
    if (this.isAllOrNothing) this.trial = { ...this.trial, share: 100, watch: '0s' };
    const { share, watch, minTasks } = this.trial;
    const step = this.isWatched
      ? `Try it on ${share}% of tasks, for ${watch} and ${minTasks} tasks at least`
      : 'Apply it to all tasks';
    return {
      summary,
      steps: [step],
      size: changes.length,
      unit: 'keys',
      terms: { from: stable.version, to: hash, share, watch },
      isRollback,
    };
  }

  async consult(): Promise<Finding[]> {
    const findings = [
      ...(await changeRoles('Domain Specialist: look for conflicts', true).consultOnPolicy(this.planned)),
      ...reviewRevocations(this.inForce, this.planned.next, this.details.proposer),
    ];
    const usual = this.inForce.changes.trial;
    const isLooser = this.trial.share > usual.share || toMs(this.trial.watch) < toMs(usual.watch);
    if (!isLooser || this.planned.isRollback || this.isAllOrNothing) return findings;
    return [
      ...findings,
      { rule: 'trial_skipped', effect: 'person', message: 'It is tried less carefully than changes.trial says.' },
    ];
  }

  async rehearse(): Promise<CheckResult[]> {
    this.details.replay = await changeRoles('Tester: replay recent history', true).replayPolicy(this.planned);
    return changeRoles('Tester: rehearse the routing', true).rehearsePolicy(this.planned);
  }

  async apply(): Promise<undefined> {
    this.isTouched = true;
    await this.install(this.planned.next, this.trial.share, this.details.reason);
    this.sinceMs = Date.now();
    return undefined;
  }

  async watch(_step: number, known: string): Promise<StepVerdict | undefined> {
    if (!this.isWatched) return undefined;
    const { version, sinceMs, trial: rules } = this;
    const untilMs = sinceMs + toMs(rules.watch) + toMs(rules.deadline);
    const monitor = changeRoles('Monitor: compare failures and retries', true);
    const verdict = await monitor.watchPolicy({
      version,
      stable: this.planned.stable.policy,
      rules,
      sinceMs,
      untilMs,
      known,
    });
    if (verdict.kind !== 'hold' || Date.now() < untilMs) return verdict;
    return {
      ...verdict,
      kind: 'breach',
      message: `There is no evidence: it has waited ${rules.deadline} for ${verdict.message}.`,
    };
  }

  async confirm(): Promise<Json> {
    if (this.trial.share < 100) await this.install(this.planned.next, 100, this.details.reason);
    return { version: this.version };
  }

  async rollBack(): Promise<undefined> {
    const { version, policy } = this.planned.stable;
    await this.install(policy, 100, `Back to version ${version}.`);
    return undefined;
  }

  private async install(policy: Policy, share: number, reason: string): Promise<void> {
    const version = {
      policy,
      share,
      reason,
      author: this.details.proposer,
      change: this.id,
      source: this.proposal.source,
    };
    this.version = await changeRoles('Implementer: install the policy', true).installPolicy(version);
  }
}
