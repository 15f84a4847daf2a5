import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { Kysely, Migrator, SqliteDialect } from 'kysely';
import Database from 'libsql';
import { messageOf, YardError } from '../core/errors.js';
import { MIGRATIONS, type Tables } from './schema.js';

/** One pool's part of the permanent record. */
export interface Ledger {
  db: Kysely<Tables>;
  pool: string;
}

/** The driver blocks the whole process while it waits for a lock, so it waits briefly and the caller retries. */
const BUSY_TIMEOUT_MS = 50;

export async function openLedger(file: string, pool: string, sync: 'full' | 'normal'): Promise<Ledger> {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const database = new Database(file);
    database.exec(`PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = ${sync}`);
    const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
    await migrate(db);
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    return { db, pool };
  } catch (error) {
    throw new YardError('ledger_unreadable', `Cannot open the ledger ${file}: ${messageOf(error)}`, { cause: error });
  }
}

async function migrate(db: Kysely<Tables>): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateToLatest();
  if (!error) return;
  const fromNewerRelease = /previously executed migration .* is missing/.test(messageOf(error));
  throw fromNewerRelease ? new Error('a newer Yardmaster wrote it. Upgrade this one.') : error;
}

export function inTransaction<T>({ db, pool }: Ledger, work: (ledger: Ledger) => Promise<T>): Promise<T> {
  return db.transaction().execute((transaction) => work({ db: transaction, pool }));
}
