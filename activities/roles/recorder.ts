import { activityInfo } from '@temporalio/activity';
import type { AuditEntry } from '../../core/audit.js';
import type { Standing } from '../../core/pool/state.js';
import type { VersionedPolicy } from '../../core/schemas/policy.js';
import { asTerminated, type TaskView } from '../../core/view.js';
import { inTransaction, type Ledger } from '../../ledger/database.js';
import { appendEntries } from '../../ledger/entries.js';
import { currentPolicy } from '../../ledger/policies.js';
import { readStanding, saveStanding } from '../../ledger/standing.js';
import { readTask, saveTask } from '../../ledger/tasks.js';
import { tellDependents } from './sequencer.js';

/** The workflows' way to the ledger. Every write can be repeated. */
export interface Recorder {
  recordTask(record: { entries: AuditEntry[]; view: TaskView }): Promise<void>;
  /** For a task that Temporal has forgotten. If its last view is not final, it was terminated. */
  recallTask(id: string): Promise<TaskView | null>;
  recordPool(record: { epoch: string; entries: AuditEntry[]; standing: Standing }): Promise<void>;
  restore(): Promise<{ policy: VersionedPolicy; standing: Standing | null }>;
}

export function createRecorder(ledger: Ledger): Recorder {
  return {
    recordTask: async ({ entries, view }) => {
      const chain = activityInfo().workflowExecution?.runId ?? view.id;
      await inTransaction(ledger, async (transaction) => {
        await saveTask(transaction, view);
        await appendEntries(transaction, { subject: `task/${view.id}`, chain }, entries);
      });
      await tellDependents(ledger, view);
    },

    recallTask: async (id) => {
      // Anyone can start a lookup, and the driver aborts the process when it is given a boolean.
      const view = typeof id === 'string' ? await readTask(ledger, id) : null;
      return view && asTerminated(view);
    },

    recordPool: ({ epoch, entries, standing }) =>
      inTransaction(ledger, async (transaction) => {
        await saveStanding(transaction, standing);
        await appendEntries(transaction, { subject: 'orchestrator', chain: `${ledger.pool}@${epoch}` }, entries);
      }),

    restore: async () => ({ policy: await currentPolicy(ledger), standing: await readStanding(ledger) }),
  };
}
