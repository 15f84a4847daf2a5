/** The times at which the pool went back to a backup. They are entries of the audit. */
import { isoTime } from '../../core/util/duration.js';
import type { Ledger } from '../database.js';
import { appendEntries, latestEntries } from './entries.js';

const SELECTION = { subject: 'orchestrator', events: ['restored'] };

export async function recordRestore(ledger: Ledger, backupAt: string, by: string): Promise<void> {
  const at = isoTime(Date.now());
  const message = `${by} restored the backup of ${backupAt}. What happened after it is not on record.`;
  await appendEntries(ledger, { subject: SELECTION.subject, chain: `${ledger.pool}/restore/${at}` }, [
    { seq: 1, at, role: 'person', event: 'restored', message, data: { by, backupAt } },
  ]);
}

export async function lastRestore(ledger: Ledger): Promise<string | null> {
  return (await latestEntries(ledger, SELECTION, 1))[0]?.at ?? null;
}
