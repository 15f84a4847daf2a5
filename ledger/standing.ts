import type { Standing } from '../core/pool/state.js';
import type { Ledger } from './database.js';

export async function saveStanding({ db, pool }: Ledger, value: Standing): Promise<void> {
  const standing = JSON.stringify(value);
  await db
    .insertInto('standing')
    .values({ pool, standing })
    .onConflict((conflict) => conflict.column('pool').doUpdateSet({ standing }))
    .execute();
}

export async function readStanding({ db, pool }: Ledger): Promise<Standing | null> {
  const row = await db.selectFrom('standing').select('standing').where('pool', '=', pool).executeTakeFirst();
  return row ? JSON.parse(row.standing) : null;
}
