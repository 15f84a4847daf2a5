/** The Monitor's look at a repository that tasks are waiting for. */
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { sha256 } from '../../core/review/digest.js';
import { FAILURE } from '../../core/task/assignment.js';
import { ownerOf } from '../../core/task/blame.js';
import type { NamedRepo } from '../../core/task/plan.js';
import { WorkElsewhere } from '../adapters/git/clone.js';
import { redactSecrets } from '../adapters/secrets/secret-scan.js';
import { Secrets } from '../adapters/secrets/secrets.js';
import { readPoolMemo } from '../adapters/workflows.js';
import { diskFault, problemOf } from '../host/disk.js';
import { journalled } from '../host/journal.js';
import type { Machine } from '../host/machine.js';
import { leaveToOthers } from '../support/polling.js';
import { checkSetup } from '../tester/check-run.js';
import { doubtMachine } from '../tester/fitness.js';

export interface RepoProbe {
  /** Fails for as long as the fault lasts. It also returns once there is another policy, which may have mended it. */
  probeRepo(probe: {
    repo: NamedRepo;
    policyVersion: number;
    withSetup: boolean;
    withSigning?: boolean;
  }): Promise<void>;
}

export function createRepoProbe(machine: Machine): RepoProbe {
  /** All the tasks that ask at one time share one look. */
  const looks = new Map<string, Promise<void>>();

  async function look(repo: NamedRepo, withSetup: boolean, signal: AbortSignal): Promise<void> {
    const fault = diskFault(machine.config.dataDir);
    if (fault) throw fault;
    const commit = await machine.clone(repo).fetchBranch(repo.branch);
    if (withSetup) await checkSetup(machine, repo, commit, signal);
  }

  return {
    probeRepo: ({ repo, policyVersion, withSetup, withSigning }) =>
      journalled(machine, async (signal) => {
        const memo = await readPoolMemo(machine.config.pool);
        if (memo && memo.version !== policyVersion && memo.trial?.version !== policyVersion) return;
        const key = sha256([repo, withSetup]);
        const shared = looks.get(key) ?? look(repo, withSetup, signal).finally(() => looks.delete(key));
        looks.set(key, shared);
        await shared;
        if (withSigning) await machine.clone(repo).commits.trySigning();
      }),
  };
}

/** Has each of a repository's roles tell the workflow when it fails for a reason that is not the work's. */
export function reportingTrouble<Roles extends object>(
  machine: Machine,
  repo: string,
  roles: Roles,
  first = async (): Promise<void> => undefined,
): Roles {
  const report = async (error: unknown): Promise<never> => {
    const problem = problemOf(machine.config.dataDir, error);
    const { code, message } = problem;
    if (error instanceof CancelledFailure) throw error;
    if (error instanceof WorkElsewhere) throw ApplicationFailure.nonRetryable(message, FAILURE.elsewhere, error.site);
    if (ownerOf(code) !== 'machine' && ownerOf(code) !== 'repository') throw error;
    void doubtMachine(machine, repo, problem);
    const said = await redactSecrets(Secrets.of(machine.config).mask(message));
    if (machine.membership.rests.all.has(repo)) leaveToOthers(said);
    throw ApplicationFailure.create({ type: FAILURE.trouble, message: said, details: [code] });
  };
  const wrapped = Object.entries(roles).map(([name, role]) => [
    name,
    (request: unknown) =>
      first()
        .then(() => role(request))
        .catch(report),
  ]);
  return Object.fromEntries(wrapped);
}
