import { canonicalJson } from '../core/json.js';
import { type Policy, policySchema, type VersionedPolicy } from '../core/schemas/policy.js';
import type { Ledger } from './database.js';

export interface PolicyRecord extends VersionedPolicy {
  at: string;
  author: string;
  reason: string;
}

/** Versions are immutable. Returns false if that version already holds another policy. */
export async function addPolicy({ db, pool }: Ledger, { policy, ...record }: PolicyRecord): Promise<boolean> {
  await db
    .insertInto('policies')
    .values({ ...record, pool, policy: JSON.stringify(policy) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const stored = await db
    .selectFrom('policies')
    .select('policy')
    .where((eb) => eb.and({ pool, version: record.version }))
    .executeTakeFirstOrThrow();
  return canonicalJson(JSON.parse(stored.policy)) === canonicalJson(policy);
}

let lastParsed: { text: string; policy: Policy } | undefined;

export async function currentPolicy({ db, pool }: Ledger): Promise<VersionedPolicy> {
  const { version, policy: text } = await db
    .selectFrom('policies')
    .select(['version', 'policy'])
    .where('pool', '=', pool)
    .orderBy('version', 'desc')
    .limit(1)
    .executeTakeFirstOrThrow(() => new Error(`The ledger holds no policy for pool ${pool}.`));
  // Parsing fills in the defaults of keys that did not exist when the version was stored.
  if (lastParsed?.text !== text) lastParsed = { text, policy: policySchema.parse(JSON.parse(text)) };
  return { version, policy: lastParsed.policy };
}
