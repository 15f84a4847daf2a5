/** What people sign. Workflows only pass a signature on; an activity verifies it. */
import { isRecord } from '../util/json.js';

export interface Signature {
  /** The public key, as `ed25519:` and 43 characters. */
  key: string;
  value: string;
  /** With this, `value` was made by the delegate, in the name of `key`. */
  delegation?: Delegation;
}

/** A person's word that a token's key may sign for them, within these scopes and until then. `value` is their signature. */
export interface Delegation {
  token: string;
  key: string;
  scopes: string[];
  expiresAt: string;
  value: string;
}

/** A delegation, and the public key that has signed it. */
export interface Mandate {
  key: string;
  delegation: Delegation;
}

export const PUBLIC_KEY: RegExp = /^ed25519:[\w-]{43}$/;

export function isSignature(value: unknown): value is Signature {
  return (
    isRecord(value) &&
    typeof value.key === 'string' &&
    PUBLIC_KEY.test(value.key) &&
    typeof value.value === 'string' &&
    /^[\w-]{86}$/.test(value.value) &&
    (value.delegation === undefined || isDelegation(value.delegation))
  );
}

function isDelegation(given: unknown): given is Delegation {
  if (!isRecord(given) || JSON.stringify(given).length > 500) return false;
  const { token, key, scopes, expiresAt, value } = given;
  const areTexts = Array.isArray(scopes) && [token, expiresAt, ...scopes].every((one) => typeof one === 'string');
  return areTexts && isSignature({ key, value });
}

export function isMandate(given: unknown): given is Mandate {
  return (
    isRecord(given) && typeof given.key === 'string' && PUBLIC_KEY.test(given.key) && isDelegation(given.delegation)
  );
}

export const ROLES = ['submitter', 'approver', 'operator', 'admin'] as const;
export type AccessRole = (typeof ROLES)[number];

/** Makes an order unique, as nothing else in it is: a signed `pause` would otherwise be good for ever. */
export interface Stamp {
  nonce: string;
  at: string;
}

/** Each is signed as canonical JSON, together with the pool's name. */
export type Statement =
  | {
      action: 'decide';
      kind: string;
      digest: string;
      note?: string;
      agent?: string;
      budget?: object;
      comments?: object[];
      commit?: string;
      bundle?: string;
    }
  | { action: 'tell'; id: string; note: string; stamp?: Stamp }
  | { action: 'submit'; id?: string; content: string }
  | { action: 'revive'; id: string; generation: number; note?: string; agent?: string; budget?: object }
  | { action: 'ask'; content: string; stamp?: Stamp }
  | { action: 'propose'; id: string; content: string }
  | { action: 'order'; order: string; subject?: string; scheduledAt?: string; stamp?: Stamp };
