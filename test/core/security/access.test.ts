import { generateKeyPairSync } from 'node:crypto';
import { expect, it } from 'vitest';
import { authorise } from '../../../core/security/access.js';
import { Signer } from '../../../core/security/signing.js';
import { policyOf } from '../../support/fixtures.js';

const newKey = () => generateKeyPairSync('ed25519').privateKey;
const [ada, sam, tokenKey] = [new Signer(newKey()), new Signer(newKey()), newKey()];
const people = { ada: { key: ada.publicKey, roles: ['admin'] }, sam: { key: sam.publicKey, roles: ['submitter'] } };
const access = policyOf({ access: { people } }).access!;

const terms = { token: 'a1', key: new Signer(tokenKey).publicKey, scopes: ['operate'], expiresAt: '2030-01-01' };
const { key, value } = ada.sign({ pool: 'p', action: 'delegate', ...terms });
const mandate = { key, delegation: { ...terms, value } };
const statement = { action: 'order', order: 'pause' } as const;
const signature = new Signer(tokenKey, mandate).sign({ pool: 'p', ...statement });
const under = (...mandates: (typeof mandate)[]) => authorise({ ...access, mandates }, 'p', statement, signature);

it('counts a delegation only while the ledger has that very one', () => {
  expect(under(mandate)).toBe('ada');
  const copies = [
    { ...mandate, key: sam.publicKey },
    { key, delegation: { ...mandate.delegation, expiresAt: '2040-01-01' } },
  ];
  expect([under(), under(...copies)]).toMatchObject([{ code: 'token_ended' }, { code: 'token_ended' }]);
});
