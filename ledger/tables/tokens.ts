import type { Access } from '../../core/schemas/governance.js';
import { type LiveAccess, ownerOf } from '../../core/security/access.js';
import { isScope, type Scope } from '../../core/security/scopes.js';
import type { Mandate } from '../../core/security/signature.js';
import { isoTime } from '../../core/util/duration.js';
import { inTransaction, type Ledger } from '../database.js';
import type { Tables } from '../schema.js';
import { appendEntries } from './entries.js';
import { currentPolicy } from './policies.js';

/** What may be shown of a token. */
export interface TokenInfo {
  id: string;
  name: string;
  scopes: Scope[];
  /** It signs in its owner's name. */
  signs: boolean;
  createdAt: string;
  expiresAt: string;
  revokedAt: string | null;
}

export interface ListedToken extends TokenInfo {
  /** The key that it signs for is no longer in `access`. */
  keyRevoked: boolean;
}

export const hasLostKey = (access: Access | undefined, mandate: Mandate | undefined): boolean =>
  access !== undefined && mandate !== undefined && ownerOf(access, mandate.key) === undefined;

export interface StoredToken {
  info: TokenInfo;
  hash: string;
  mandate?: Mandate;
  /** Only a token of 0.1.0 has one, until it is next used. */
  sealedKey?: string;
}

function tokenOf({
  id,
  name,
  scopes,
  hash,
  signing_key,
  delegation,
  created_at,
  expires_at,
  revoked_at,
}: Tables['tokens']): StoredToken {
  const times = { createdAt: created_at, expiresAt: expires_at, revokedAt: revoked_at || null };
  const info = {
    id,
    name,
    scopes: scopes.split(' ').filter(isScope),
    signs: signing_key + delegation !== '',
    ...times,
  };
  return { info, hash, sealedKey: signing_key, mandate: delegation ? JSON.parse(delegation) : undefined };
}

const chainOf = ({ pool }: Ledger, id: string): { subject: string; chain: string } => ({
  subject: 'tokens',
  chain: `${pool}@token/${id}`,
});

/** It also drops the keys that expired tokens carried. */
export function addToken(outer: Ledger, { info, hash, mandate }: StoredToken, by: string): Promise<void> {
  const { id, name, scopes, createdAt, expiresAt } = info;
  return inTransaction(outer, async (ledger) => {
    const row = {
      id,
      hash,
      name,
      scopes: scopes.join(' '),
      signing_key: '',
      delegation: mandate ? JSON.stringify(mandate) : '',
      created_at: createdAt,
      expires_at: expiresAt,
      revoked_at: '',
    };
    await ledger.db
      .insertInto('tokens')
      .values({ pool: ledger.pool, ...row })
      .execute();
    await ledger.db
      .updateTable('tokens')
      .set({ signing_key: '' })
      .where('pool', '=', ledger.pool)
      .where('expires_at', '<', createdAt)
      .execute();
    const message = `${by} issued token ${id} to ${name}, for ${scopes.join(', ')}, until ${expiresAt}.${mandate ? ` It signs for ${name}'s key.` : ''}`;
    await appendEntries(ledger, chainOf(ledger, id), [
      { seq: 1, at: createdAt, role: 'person', event: 'token-issued', message, data: { ...info, ...mandate, by } },
    ]);
  });
}

export function replaceKey(outer: Ledger, { id, name }: TokenInfo, mandate: Mandate): Promise<void> {
  return inTransaction(outer, async (ledger) => {
    await ledger.db
      .updateTable('tokens')
      .set({ signing_key: '', delegation: JSON.stringify(mandate) })
      .where((eb) => eb.and({ pool: ledger.pool, id }))
      .execute();
    const message = `Token ${id} signs for ${name}'s key by a delegation now, and the key that it carried is erased.`;
    await appendEntries(ledger, chainOf(ledger, `${id}/delegation`), [
      { seq: 1, at: isoTime(Date.now()), role: 'person', event: 'token-delegated', message, data: { id, ...mandate } },
    ]);
  });
}

/** The `access` in force, with the delegations that hold now. */
export async function accessOf(ledger: Ledger): Promise<LiveAccess | undefined> {
  const { access } = (await currentPolicy(ledger)).policy;
  if (!access) return undefined;
  const now = isoTime(Date.now());
  const rows = await ledger.db
    .selectFrom('tokens')
    .selectAll()
    .where((eb) => eb.and({ pool: ledger.pool, revoked_at: '' }))
    .where('expires_at', '>', now)
    .execute();
  const given = rows.flatMap((row) => tokenOf(row).mandate ?? []);
  return { ...access, mandates: given.filter(({ delegation }) => delegation.expiresAt > now) };
}

/** The key that it carried goes with it. */
export function revokeToken(outer: Ledger, id: string, by: string, at: string): Promise<void> {
  return inTransaction(outer, async (ledger) => {
    await ledger.db
      .updateTable('tokens')
      .set({ revoked_at: at, signing_key: '' })
      .where((eb) => eb.and({ pool: ledger.pool, id, revoked_at: '' }))
      .execute();
    await appendEntries(ledger, chainOf(ledger, id), [
      { seq: 2, at, role: 'person', event: 'token-revoked', message: `${by} revoked token ${id}.`, data: { id, by } },
    ]);
  });
}

export async function readToken({ db, pool }: Ledger, id: string): Promise<StoredToken | undefined> {
  const row = await db
    .selectFrom('tokens')
    .selectAll()
    .where((eb) => eb.and({ pool, id }))
    .executeTakeFirst();
  return row && tokenOf(row);
}

/** Those that expire after a time, or all; the newest first. */
export async function listTokens(ledger: Ledger, after = ''): Promise<ListedToken[]> {
  const { db, pool } = ledger;
  const { access } = (await currentPolicy(ledger)).policy;
  const rows = await db
    .selectFrom('tokens')
    .selectAll()
    .where('pool', '=', pool)
    .where('expires_at', '>', after)
    .orderBy('created_at', 'desc')
    .execute();
  return rows.map(tokenOf).map(({ info, mandate }) => ({ ...info, keyRevoked: hasLostKey(access, mandate) }));
}
