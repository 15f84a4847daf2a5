/** The roles in a change of the fleet's policy. */
import { setTimeout as sleep } from 'node:timers/promises';
import { getClient } from '@temporalio/activity';
import { replayUnder } from '../../core/analysis/simulation/policy-replay.js';
import type { PolicyReplay, StepVerdict } from '../../core/change/change.js';
import {
  describeChange,
  diffPolicies,
  lastStable,
  type PolicyDifference,
  withRevocations,
} from '../../core/change/policy-diff.js';
import { canBeMet, conflictsOf, needsUnder, type OpenWork, reviewPolicy } from '../../core/change/policy-review.js';
import { judgeTrial, ratesOf, type Sign } from '../../core/change/policy-trial.js';
import type { PolicyVersion } from '../../core/protocol/lookup.js';
import { MEMO_KEY, SIGNAL } from '../../core/protocol/messages.js';
import { orchestratorId, tasksQuery } from '../../core/protocol/names.js';
import { sha256 } from '../../core/review/digest.js';
import type { CheckResult, Finding } from '../../core/review/evidence.js';
import { modelsOf } from '../../core/routing/machines/machines.js';
import { rehearseRouting } from '../../core/routing/rehearsal.js';
import type { PolicyProposal } from '../../core/schemas/change.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import type { Config } from '../../core/schemas/config.js';
import { access, type ChangeRules } from '../../core/schemas/governance.js';
import type { Policy, VersionedPolicy } from '../../core/schemas/policy.js';
import { type Remotes, withMissingRemotes, withRemotes } from '../../core/security/remote.js';
import { unenforceable } from '../../core/task/pricing.js';
import { taskMemoOf } from '../../core/task/view.js';
import { DAY, isoTime, toMs } from '../../core/util/duration.js';
import type { Problem } from '../../core/util/errors.js';
import { numberAt } from '../../core/util/json.js';
import { oneLine } from '../../core/util/text.js';
import { inTransaction, type Ledger } from '../../ledger/database.js';
import { latestEntries } from '../../ledger/tables/entries.js';
import { readHistory } from '../../ledger/tables/history.js';
import {
  addPolicy,
  currentPolicy,
  readAllPolicies,
  readPolicies,
  recordRemotes,
} from '../../ledger/tables/policies.js';
import { describeWorkflow, readPoolMemo } from '../adapters/workflows.js';
import { heartbeating } from '../support/heartbeat.js';

export interface PolicyPlan {
  stable: VersionedPolicy;
  next: Policy;
  hash: string;
  changes: PolicyDifference[];
  summary: string[];
  isRollback: boolean;
}

type Pair = Pick<PolicyPlan, 'stable' | 'next'>;

export interface PolicyTarget {
  recordRemotes(remotes: Remotes): Promise<Policy>;
  planPolicy(proposal: PolicyProposal): Promise<PolicyPlan | Problem>;
  consultOnPolicy(plan: Pair): Promise<Finding[]>;
  rehearsePolicy(plan: Pair): Promise<CheckResult[]>;
  replayPolicy(plan: Pair): Promise<PolicyReplay>;
  /** Stores the next version, unless this change just has, and returns its number once the orchestrator routes by it. */
  installPolicy(version: Omit<PolicyVersion, 'version' | 'at'>): Promise<number>;
  /** Returns when the reading is no longer to hold for the `known` reason, or at `untilMs`. */
  watchPolicy(trial: {
    version: number;
    stable: Policy;
    rules: ChangeRules['trial'];
    sinceMs: number;
    untilMs: number;
    known: string;
  }): Promise<StepVerdict>;
}

const REPLAYED = { ms: 7 * DAY, tasks: 1000 };
const BASELINE_TASKS = 200;
const LOOK_INTERVAL_MS = 1000;

/** Revocations outlast a time in which `access` was off. */
async function latestWithAccess(ledger: Ledger): Promise<Pick<Policy, 'access'>> {
  for await (const { policy } of readAllPolicies(ledger)) if (policy.access) return policy;
  return {};
}

export function createPolicyTarget(ledger: Ledger, config: Pick<Config, 'agents' | 'policy'>): PolicyTarget {
  const { pool } = ledger;
  return {
    async recordRemotes(remotes) {
      const policy = await recordRemotes(ledger, remotes, 'a worker');
      await getClient().workflow.getHandle(orchestratorId(pool)).signal(SIGNAL.wake);
      return policy;
    },

    async planPolicy({ policy, replaces }) {
      const { trial, ...stable } = await currentPolicy(ledger);
      if (stable.version !== replaces) {
        return {
          code: 'policy_changed',
          message: `The policy is now at version ${stable.version}. Look at the difference again.`,
        };
      }
      const changes = diffPolicies(stable.policy, policy);
      if (changes.length === 0 && !trial) return { code: 'no_difference', message: 'That is the policy in force.' };
      const next = withRemotes(withRevocations(policy, await latestWithAccess(ledger)), stable.policy);
      const { faults } = next.access ? parseWith(access, next.access) : {};
      if (faults)
        return { code: 'invalid_change', message: `With the revoked keys: ${faults.map(describeFault).join('; ')}` };
      const previous = lastStable(await readPolicies(ledger, { limit: 50, share: 100 }), { ...stable, trial });
      const onlyRevokes = changes.every(({ path }) => path === 'access.revoked');
      const isRollback = onlyRevokes || (previous !== undefined && diffPolicies(next, previous.policy).length === 0);
      // A way back, and the revoking of a key, must always be open.
      if (!isRollback) {
        const { machines = [] } = (await readPoolMemo(pool)) ?? {};
        const unpriced = unenforceable(next, config.agents, modelsOf(machines));
        if (unpriced) return unpriced;
      }
      return {
        stable,
        next,
        hash: sha256(next),
        changes,
        summary: changes.map((change) => oneLine(describeChange(change), 2000)),
        isRollback,
      };
    },

    consultOnPolicy: ({ stable, next }) =>
      heartbeating(async () => [
        ...conflictsOf(stable.policy, next, await openWork(pool)),
        ...reviewPolicy(diffPolicies(stable.policy, next)),
      ]),

    rehearsePolicy: ({ stable, next }) =>
      heartbeating(async () => {
        const kinds = [
          { requires: [], worktree: Object.keys(next.repos).length > 0 },
          ...Object.values(next.types).map(({ requires = [] }) => ({ requires, worktree: false })),
          ...(await openWork(pool))
            .map((work) => needsUnder(stable.policy, next, work))
            .flatMap((needs) => (needs && !needs.only ? [{ requires: needs.requires, worktree: needs.worktree }] : [])),
        ];
        // What could not be routed before is no fault of this change.
        return rehearseRouting(
          next,
          kinds.filter((needs) => canBeMet(stable.policy, needs) || canBeMet(next, needs)),
        );
      }),

    replayPolicy: ({ stable, next }) =>
      heartbeating(async () => {
        const history = await readHistory(ledger, { since: isoTime(Date.now() - REPLAYED.ms), limit: REPLAYED.tasks });
        return replayUnder(history, stable.policy, next, config.agents);
      }),

    installPolicy: (proposed) =>
      heartbeating(async (signal) => {
        const version = await inTransaction(ledger, async (locked) => {
          const [latest] = await readPolicies(locked, { limit: 1 });
          const policy = withMissingRemotes(
            withMissingRemotes(proposed.policy, latest?.policy ?? config.policy),
            config.policy,
          );
          const wanted = { ...proposed, policy };
          const isRepeat =
            latest?.change === wanted.change &&
            latest.share === wanted.share &&
            sha256(latest.policy) === sha256(wanted.policy);
          const number = (latest?.version ?? 0) + (isRepeat ? 0 : 1);
          await addPolicy(locked, { ...wanted, version: number, at: isoTime(Date.now()) });
          return number;
        });
        for (let looks = 0; ; looks++) {
          // Again now and then, as a wake that comes while the orchestrator is reading is lost.
          if (looks % 20 === 0) await getClient().workflow.getHandle(orchestratorId(pool)).signal(SIGNAL.wake);
          const memo = (await describeWorkflow(orchestratorId(pool)))?.memo?.[MEMO_KEY];
          if ((numberAt(memo, 'trial', 'version') ?? numberAt(memo, 'version') ?? 0) >= version) return version;
          await sleep(100, undefined, { signal });
        }
      }),

    watchPolicy: ({ version, stable, rules, sinceMs, untilMs, known }) =>
      heartbeating(async (signal) => {
        // An earlier trial that went wrong is not what "before" means.
        const earlier = await readPolicies(ledger, { limit: 50, before: version });
        const stableVersions = earlier
          .filter(({ policy }) => sha256(policy) === sha256(stable))
          .map((one) => one.version);
        const before = ratesOf(await signsIn(ledger), stableVersions, BASELINE_TASKS);
        for (;;) {
          const now = ratesOf(await signsIn(ledger, isoTime(sinceMs - 60_000)), [version]);
          const reading = judgeTrial(now, before, rules, Date.now() - sinceMs >= toMs(rules.watch));
          if (reading.kind !== 'hold' || reading.message !== known || Date.now() >= untilMs) return reading;
          await sleep(LOOK_INTERVAL_MS);
          signal.throwIfAborted();
        }
      }),
  };
}

async function openWork(pool: string): Promise<OpenWork[]> {
  const open: OpenWork[] = [];
  for await (const { memo } of getClient().workflow.list({
    query: `${tasksQuery(pool)} AND ExecutionStatus = 'Running'`,
  })) {
    const task = taskMemoOf(memo);
    if (task)
      open.push({
        id: task.summary.id,
        repo: task.summary.repo,
        type: task.summary.type,
        needs: task.claim?.ticket.needs,
      });
  }
  return open;
}

async function signsIn(ledger: Ledger, since?: string): Promise<Sign[]> {
  const entries = await latestEntries(ledger, { events: ['attempt', 'reviewed', 'escalated'], since }, 3000);
  return entries.flatMap(({ subject: task, event, data }): Sign[] => {
    const { policyVersion, counted, verdict } = JSON.parse(data);
    if (event === 'attempt' && !counted) return [];
    return [
      {
        task,
        policyVersion,
        kind: event === 'escalated' ? 'failed' : event === 'attempt' || verdict === 'rework' ? 'retried' : 'passed',
      },
    ];
  });
}
