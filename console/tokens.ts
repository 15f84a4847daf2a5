/**
 * A token is `ym_ID_SECRET`, and the ledger has its hash. Under `access` it signs with a key that follows from its
 * secret, and its owner has signed a delegation to that key. No private key is stored, or leaves its owner's machine.
 */
import { createHmac, createPrivateKey, type KeyObject, randomBytes, timingSafeEqual } from 'node:crypto';
import { decrypt } from '../client/connection/cipher.js';
import { signerOf } from '../client/connection/keys.js';
import type { Scope } from '../core/security/scopes.js';
import type { Mandate } from '../core/security/signature.js';
import { Signer } from '../core/security/signing.js';
import { isoTime } from '../core/util/duration.js';
import { type Ledger, retryWhileBusy } from '../ledger/database.js';
import type { Question } from '../ledger/questions.js';
import { currentPolicy } from '../ledger/tables/policies.js';
import { hasLostKey, readToken, replaceKey, type StoredToken, type TokenInfo } from '../ledger/tables/tokens.js';

export interface Bearer extends TokenInfo {
  signer: Signer | undefined;
}

const TOKEN = /^ym_([0-9a-f]{12})_[\w-]{43}$/;
/** What comes before the seed of an Ed25519 key in PKCS #8. */
const SEED_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

/** A secret of 256 random bits needs no slow hash. */
const secretFor = (token: string, purpose: 'hash' | 'key' | 'delegate'): Buffer =>
  createHmac('sha256', token).update(purpose).digest();

const keyOf = (token: string): KeyObject =>
  createPrivateKey({ key: Buffer.concat([SEED_PREFIX, secretFor(token, 'delegate')]), format: 'der', type: 'pkcs8' });

function delegate(
  pool: string,
  owner: Signer,
  token: string,
  info: Pick<TokenInfo, 'id' | 'scopes' | 'expiresAt'>,
): Mandate {
  const { id, scopes, expiresAt } = info;
  const terms = { token: id, key: new Signer(keyOf(token)).publicKey, scopes, expiresAt };
  const { key, value } = owner.sign({ pool, action: 'delegate', ...terms });
  return { key, delegation: { ...terms, value } };
}

/** `entry` is what the ledger is to keep, and has no secret. */
export function makeToken(
  pool: string,
  { name, scopes, lifeMs, owner }: { name: string; scopes: Scope[]; lifeMs: number; owner?: Signer },
): { token: string; entry: Extract<Question, { kind: 'add-token' }> } {
  const id = randomBytes(6).toString('hex');
  const token = `ym_${id}_${randomBytes(32).toString('base64url')}`;
  const info = { id, name, scopes, expiresAt: isoTime(Date.now() + lifeMs) };
  const mandate = owner && delegate(pool, owner, token, info);
  return { token, entry: { kind: 'add-token', ...info, hash: secretFor(token, 'hash').toString('hex'), mandate } };
}

/** Undefined unless the token is known and in date, and neither it nor its owner's key is revoked. It is looked up every time. */
export async function bearerOf(ledger: Ledger, token: string): Promise<Bearer | undefined> {
  const id = TOKEN.exec(token)?.[1];
  const stored = id === undefined ? undefined : await readToken(ledger, id);
  const [known, given] = [Buffer.from(stored?.hash ?? '', 'hex'), secretFor(token, 'hash')];
  if (!stored || known.length !== given.length || !timingSafeEqual(known, given)) return undefined;
  const { info } = stored;
  if (info.revokedAt !== null || Date.parse(info.expiresAt) <= Date.now()) return undefined;
  const mandate = stored.mandate ?? (await migrate(ledger, token, stored));
  const { access } = mandate ? (await currentPolicy(ledger)).policy : {};
  return hasLostKey(access, mandate) ? undefined : { ...info, signer: mandate && new Signer(keyOf(token), mandate) };
}

/** A token of 0.1.0 has its owner's key beside it, which only the token opens. That signs a delegation, and is erased. */
async function migrate(ledger: Ledger, token: string, { info, sealedKey }: StoredToken): Promise<Mandate | undefined> {
  const pem = sealedKey ? decrypt(secretFor(token, 'key'), Buffer.from(sealedKey, 'base64')) : undefined;
  const mandate = pem && delegate(ledger.pool, signerOf(pem.toString(), `The key of token ${info.id}`), token, info);
  if (mandate) await retryWhileBusy(() => replaceKey(ledger, info, mandate));
  return mandate;
}
