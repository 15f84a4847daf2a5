import { diffPolicies } from '../../core/change/policy-diff.js';
import type { PolicyVersion } from '../../core/protocol/lookup.js';
import { sha256 } from '../../core/review/digest.js';
import { type InForce, type Policy, policySchema } from '../../core/schemas/policy.js';
import { type Remotes, withMissingRemotes } from '../../core/security/remote.js';
import { isoTime } from '../../core/util/duration.js';
import { entryOf } from '../../core/util/json.js';
import { inTransaction, type Ledger, storable } from '../database.js';
import type { Tables } from '../schema.js';
import { appendEntries } from './entries.js';

/** Versions are immutable, and each is an entry of the audit. Returns false if that version exists. */
export function addPolicy(outer: Ledger, { policy, ...version }: PolicyVersion): Promise<boolean> {
  return inTransaction(outer, async (ledger) => {
    const { db, pool, sealer } = ledger;
    const text = JSON.stringify(policy);
    const { numInsertedOrUpdatedRows } = await db
      .insertInto('policies')
      .values({
        ...version,
        pool,
        source: version.source ?? '',
        author: storable(version.author),
        reason: sealer.seal(storable(version.reason)),
        policy: sealer.seal(text),
      })
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirst();
    if (!numInsertedOrUpdatedRows) return false;
    const { at, author, reason, share, change } = version;
    const message = `Version ${version.version}, by ${author}, for ${share}% of tasks: ${reason}`;
    const data = { version: version.version, by: author, share, change, hash: sha256(text) };
    await appendEntries(ledger, { subject: 'policy', chain: `${pool}@policy` }, [
      { seq: version.version, at, role: 'implementer', event: 'policy-version', message, data },
    ]);
    return true;
  });
}

const parsed = new Map<string, Policy>();

/** Parsing fills in the defaults of keys that did not exist when the version was stored. */
function versionOf(
  { sealer }: Ledger,
  { pool, policy: text, reason, source, ...row }: Tables['policies'],
): PolicyVersion {
  if (parsed.size > 20) parsed.clear();
  const policy = parsed.get(text) ?? policySchema.parse(JSON.parse(sealer.unseal(text)));
  parsed.set(text, policy);
  return { ...row, ...(source && { source }), reason: sealer.unseal(reason), policy };
}

/** The newest first. */
export async function readPolicies(
  ledger: Ledger,
  { limit, before = 2 ** 31 - 1, share }: { limit: number; before?: number; share?: number },
): Promise<PolicyVersion[]> {
  const query = ledger.db
    .selectFrom('policies')
    .selectAll()
    .where('pool', '=', ledger.pool)
    .where('version', '<', before);
  const rows = await (share ? query.where('share', '=', share) : query)
    .orderBy('version', 'desc')
    .limit(limit)
    .execute();
  return rows.map((row) => versionOf(ledger, row));
}

export async function* readAllPolicies(ledger: Ledger): AsyncGenerator<PolicyVersion> {
  for (let before: number | undefined; before !== 1;) {
    const page = await readPolicies(ledger, { limit: 50, before });
    yield* page;
    before = page.at(-1)?.version ?? 1;
  }
}

/** The newest version is on trial if it is for a share of the tasks. The newest that is for all of them is stable. */
export async function currentPolicy(ledger: Ledger): Promise<InForce> {
  const [latest] = await readPolicies(ledger, { limit: 1 });
  const [stable] = latest?.share === 100 ? [latest] : await readPolicies(ledger, { limit: 1, share: 100 });
  if (!latest || !stable) throw new Error(`The ledger holds no policy for pool ${ledger.pool}.`);
  const trial = latest === stable ? undefined : { version: latest.version, policy: latest.policy, share: latest.share };
  return { version: stable.version, policy: stable.policy, trial };
}

/** For each version, what the audit has to say of it. */
export async function fingerprintsOfPolicies({
  db,
  pool,
  sealer,
}: Ledger): Promise<Map<number, { hash: string; share: number }>> {
  const rows = await db
    .selectFrom('policies')
    .select(['version', 'policy', 'share'])
    .where('pool', '=', pool)
    .execute();
  return new Map(rows.map(({ version, policy, share }) => [version, { hash: sha256(sealer.unseal(policy)), share }]));
}

/** A repository with no remote on record gets the one in `source`. A version now would end a trial, so that waits. */
export function recordRemotes(outer: Ledger, source: Remotes, author: string): Promise<Policy> {
  return inTransaction(outer, async (ledger) => {
    const { version, policy: before, trial } = await currentPolicy(ledger);
    const policy = policySchema.parse(withMissingRemotes(before, source));
    if (trial || diffPolicies(before, policy).length === 0) return before;
    const stamp = {
      at: isoTime(Date.now()),
      author,
      reason: "Records each repository's remote.",
      share: 100,
      change: '',
    };
    await addPolicy(ledger, { ...stamp, version: version + 1, policy });
    return policy;
  });
}

/** The remote that a repository was first given, which is where all work from before then was meant to land. */
export async function firstRemoteOf(ledger: Ledger, repo: string): Promise<string | undefined> {
  const versions = await readPolicies(ledger, { limit: 2 ** 31 - 1 });
  return versions.map(({ policy }) => entryOf(policy.repos, repo)?.remote).findLast((remote) => remote !== undefined);
}
