import { activityInfo } from '@temporalio/activity';
import type { AuditEntry } from '../../core/audit/entry.js';
import type { PolicyVersion } from '../../core/protocol/lookup.js';
import { subjectOf } from '../../core/protocol/names.js';
import type { PoolSnapshot } from '../../core/routing/state.js';
import type { InForce } from '../../core/schemas/policy.js';
import { asTerminated, type TaskView } from '../../core/task/view.js';
import { isoTime } from '../../core/util/duration.js';
import type { Problem } from '../../core/util/errors.js';
import { clip } from '../../core/util/text.js';
import { inTransaction, type Ledger, storable } from '../../ledger/database.js';
import { appendEntries } from '../../ledger/tables/entries.js';
import { currentPolicy, readPolicies } from '../../ledger/tables/policies.js';
import { readSnapshot, saveSnapshot } from '../../ledger/tables/pool-snapshot.js';
import { lastRestore } from '../../ledger/tables/restores.js';
import { readTask, saveTask } from '../../ledger/tables/tasks.js';
import { tellDependents } from '../planner/dependencies.js';
import { tellRivals } from '../planner/rivals.js';

/** The workflows' way to the ledger. Every write can be repeated. */
export interface Recorder {
  recordTask(record: { entries: AuditEntry[]; view: TaskView }): Promise<void>;
  /** For a task that Temporal has forgotten. If its last view is not final, it was terminated. */
  recallTask(id: string): Promise<TaskView | null>;
  recordPool(record: { epoch: string; entries: AuditEntry[]; standing?: PoolSnapshot }): Promise<void>;
  restore(): Promise<{ policy: InForce; standing: PoolSnapshot | null }>;
  /** When the pool last went back to a backup. */
  lastRestore(): Promise<string | null>;
  recallPolicies(before: number | undefined): Promise<PolicyVersion[]>;
  /** For what was turned away before it had a trail. */
  recordRefusal(refusal: { id: string; problem: Problem }): Promise<void>;
}

/** Is told of entries once the ledger has them. Those without a view are the orchestrator's. */
export type EntryListener = (entries: readonly AuditEntry[], view?: TaskView) => void;

export function createRecorder(ledger: Ledger, onEntries: EntryListener): Recorder {
  return {
    recordTask: async ({ entries, view }) => {
      const chain = activityInfo().workflowExecution?.runId ?? view.id;
      const fresh = await inTransaction(ledger, async (transaction) => {
        await saveTask(transaction, view);
        return appendEntries(transaction, { subject: subjectOf(view.id), chain }, entries);
      });
      onEntries(fresh, view);
      await tellDependents(ledger, view);
      await tellRivals(ledger, view);
    },

    recallTask: async (id) => {
      // Anyone can start a lookup, and the driver aborts the process when it is given a boolean.
      const view = typeof id === 'string' ? await readTask(ledger, id) : null;
      return view && asTerminated(view);
    },

    recordPool: async ({ epoch, entries, standing: snapshot }) => {
      const fresh = await inTransaction(ledger, async (transaction) => {
        if (snapshot) await saveSnapshot(transaction, snapshot);
        return appendEntries(transaction, { subject: 'orchestrator', chain: `${ledger.pool}@${epoch}` }, entries);
      });
      onEntries(fresh);
    },

    lastRestore: () => lastRestore(ledger),

    recallPolicies: (before) =>
      readPolicies(ledger, { limit: 10, before: Number.isInteger(before) ? before : undefined }),

    recordRefusal: async ({ id, problem: { code, message } }) => {
      const entry = {
        seq: 1,
        at: isoTime(Date.now()),
        role: 'planner',
        event: 'refused',
        message: clip(`Refused submit: ${message}`, 2000),
        data: { code },
      } as const;
      await appendEntries(
        ledger,
        { subject: subjectOf(storable(id)), chain: `${activityInfo().workflowExecution?.runId}/refused` },
        [entry],
      );
    },

    restore: async () => ({ policy: await currentPolicy(ledger), standing: await readSnapshot(ledger) }),
  };
}
