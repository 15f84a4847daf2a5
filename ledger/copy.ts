import { sql } from 'kysely';
import { inTransaction, type Ledger } from './database.js';
import { KEYS } from './schema.js';

const PAGE = 500;

/** Copies rows as they are stored, sealed or not, between ledgers of either kind. Call it where `from` is locked. */
export async function copyLedger(from: Ledger, into: Ledger, pools: readonly string[]): Promise<void> {
  await inTransaction(into, async ({ db }) => {
    for (const [table, keys] of Object.entries(KEYS)) {
      const columns = ['pool', ...keys];
      const key = sql.join(columns.map((column) => sql.ref(column)));
      for (let last: Record<string, unknown> | undefined; ;) {
        const after = last ? sql`and (${key}) > (${sql.join(columns.map((column) => last?.[column]))})` : sql``;
        const query = sql<
          Record<string, unknown>
        >`select * from ${sql.table(table)} where pool in (${sql.join(pools)}) ${after} order by ${key} limit ${PAGE}`;
        const { rows } = await query.execute(from.db);
        if (!(last = rows.at(-1))) break;
        const names = Object.keys(last);
        const values = rows.map((row) => sql`(${sql.join(names.map((name) => row[name]))})`);
        await sql`insert into ${sql.table(table)} (${sql.join(names.map((name) => sql.ref(name)))}) values ${sql.join(values)}`.execute(
          db,
        );
      }
    }
  });
}

export async function poolsIn({ db }: Ledger): Promise<string[]> {
  return (await db.selectFrom('policies').select('pool').distinct().execute()).map(({ pool }) => pool);
}
