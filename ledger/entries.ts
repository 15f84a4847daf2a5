import type { AuditEntry } from '../core/audit.js';
import { sha256 } from '../core/digest.js';
import type { Ledger } from './database.js';
import type { Tables } from './schema.js';

export type EntryRow = Omit<Tables['entries'], 'id'>;

export interface Chain {
  /** `task/ID` or `orchestrator`. */
  subject: string;
  chain: string;
}

/** Entries that the chain already has are skipped, so a retry appends nothing twice. Call it inside a transaction. */
export async function appendEntries(ledger: Ledger, { subject, chain }: Chain, entries: AuditEntry[]): Promise<void> {
  const { db, pool } = ledger;
  const head = await db
    .selectFrom('entries')
    .select(['seq', 'hash'])
    .where('chain', '=', chain)
    .orderBy('seq', 'desc')
    .limit(1)
    .executeTakeFirst();

  let previousHash = head?.hash ?? '';
  for (const { data, ...entry } of entries.filter(({ seq }) => seq > (head?.seq ?? 0))) {
    // SQLite ends a text at its first NUL and mends lone surrogates, and either would break the hash.
    const message = entry.message.replace(/[\0\p{Cs}]/gu, '\ufffd');
    const row = {
      ...entry,
      message,
      pool,
      subject,
      chain,
      data: JSON.stringify(data ?? {}),
      previous_hash: previousHash,
    };
    previousHash = sha256(row);
    await db
      .insertInto('entries')
      .values({ ...row, hash: previousHash })
      .execute();
  }
}

export async function readEntries({ db, pool }: Ledger, subject: string): Promise<EntryRow[]> {
  const rows = await db
    .selectFrom('entries')
    .selectAll()
    .where('pool', '=', pool)
    .where('subject', '=', subject)
    .orderBy('id')
    .execute();
  return rows.map(({ id, ...row }) => row);
}
