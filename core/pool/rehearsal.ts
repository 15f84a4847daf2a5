import type { CheckResult } from '../evidence.js';
import { describeNeeds } from '../plan.js';
import type { Policy } from '../schemas/policy.js';
import type { Needs } from '../ticket.js';
import { reduce } from './reducer.js';
import { newPool } from './state.js';

/** The Tester's part in a change of policy: the orchestrator's own reducer has to find an agent for each kind of task. */
export function rehearseRouting(policy: Policy, kinds: readonly Needs[]): CheckResult[] {
  const distinct = new Map(kinds.map((needs) => [describeNeeds(needs), needs]));
  return [...distinct].slice(0, 50).map(([wanted, needs]) => {
    const pool = newPool({ version: 1, policy }, null, 0);
    reduce(pool, { kind: 'survey', survey: { exact: true, claims: [], cuts: [], gates: [] } }, 0);
    for (const { name } of pool.agents) reduce(pool, { kind: 'worker-seen', agent: name, worker: 'rehearsal' }, 0);
    const ticket = { task: 'rehearsal', serial: 1, run: '', needs, priority: 'normal', sinceMs: 0 } as const;
    const passed = reduce(pool, { kind: 'claim', claim: { ticket } }, 0).some(({ kind }) => kind === 'grant');
    return {
      command: `an idle pool routes a task for an ${wanted}`,
      passed,
      durationMs: 0,
      output: passed ? '' : 'No agent took it.',
    };
  });
}
