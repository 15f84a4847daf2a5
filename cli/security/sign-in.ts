/** Makes a token where its owner is, and has the ledger keep what it needs to know it by. */
import { findSigner, keyFile } from '../../client/connection/keys.js';
import { currentUser } from '../../client/connection/session.js';
import { makeToken } from '../../console/tokens.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import { type Access, person } from '../../core/schemas/governance.js';
import { ownerOf } from '../../core/security/access.js';
import type { Scope } from '../../core/security/scopes.js';
import type { Signer } from '../../core/security/signing.js';
import { InputError } from '../../core/util/errors.js';
import type { Rows } from '../../ledger/questions.js';
import type { LedgerLine } from './ledger-line.js';

const WRITING: readonly Scope[] = ['submit', 'decide', 'operate'];

interface Wish {
  name?: string;
  scopes: Scope[];
  lifeMs: number;
  key?: string;
}

export async function issueToken(line: LedgerLine, wish: Wish): Promise<Rows['add-token'] & { token: string }> {
  const { faults } = wish.name === undefined ? {} : parseWith(person, wish.name);
  if (faults) throw new InputError('invalid_name', faults.map(describeFault).join('\n'));
  const { access } = await line.one({ kind: 'policy' });
  const { token, entry } = makeToken(line.pool, { ...wish, ...holderOf(access, wish) });
  return { ...(await line.one(entry)), token };
}

/** Under `access`, a token belongs to whoever owns the key. Only one that does not write can be another's. */
function holderOf(access: Access | undefined, { name, scopes, key }: Wish): { name: string; owner?: Signer } {
  const signer = access && findSigner(key);
  const owner = access && ownerOf(access, signer?.publicKey);
  if (owner !== undefined && (name ?? owner) === owner) return { name: owner, owner: signer };
  if (!access || !scopes.some((scope) => WRITING.includes(scope))) return { name: name ?? currentUser() };
  if (owner === undefined) {
    const fix = 'Name one with --key FILE, or ask only for --scope read.';
    throw new InputError(
      'unknown_key',
      `The policy has access, so such a token needs a key that is listed there, and ${keyFile(key)} is none. ${fix}`,
    );
  }
  throw new InputError(
    'wrong_key',
    `That key is ${owner}'s, and not ${name}'s. Give ${name} a key of its own under access.people, and name it with --key FILE.`,
  );
}
