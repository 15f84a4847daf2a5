import {
  ActivityFailure,
  type ActivityInterfaceFor,
  type ActivityOptions,
  ApplicationFailure,
  proxyActivities,
} from '@temporalio/workflow';
import type { MachineActivities, RepoActivities } from '../../activities/index.js';
import { machineQueue } from '../../core/protocol/names.js';
import { FAILURE } from '../../core/task/assignment.js';

type Role = keyof RepoActivities;
type Call = (...args: unknown[]) => Promise<unknown>;

/** A repository's roles. Work that may hold a secret does not leave its machine, so a role that needs it goes there. */
export function repoActivities(
  pool: string,
  repo: string,
  optionsOf: (role: Role) => ActivityOptions,
): ActivityInterfaceFor<RepoActivities> {
  const run = (role: Role, args: unknown[]): Promise<unknown> =>
    proxyActivities<Record<Role, Call>>(optionsOf(role))
      [role](...args)
      .catch((error: unknown) => {
        const cause = error instanceof ActivityFailure ? error.cause : undefined;
        if (!(cause instanceof ApplicationFailure && cause.type === FAILURE.elsewhere)) throw error;
        const taskQueue = machineQueue(pool, String(cause.details?.[0]));
        const there = proxyActivities<MachineActivities>({
          scheduleToStartTimeout: '5m',
          ...optionsOf(role),
          taskQueue,
        });
        return there.runRole(repo, role, args[0]);
      });
  return new Proxy(proxyActivities<RepoActivities>(optionsOf('test')), {
    get:
      (_, role: Role) =>
      (...args: unknown[]) =>
        run(role, args),
  });
}
