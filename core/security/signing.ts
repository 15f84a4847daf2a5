import { createPublicKey, type KeyObject, sign, timingSafeEqual, verify } from 'node:crypto';
import { canonicalJson } from '../util/json.js';
import { isSignature, type Mandate, type Signature } from './signature.js';

const bytesOf = (value: object): Buffer => Buffer.from(`yardmaster 1\n${canonicalJson(value)}`);

/** An Ed25519 private key. */
export class Signer {
  readonly publicKey: string;
  // Truly private, so that no printed object shows it.
  readonly #key: KeyObject;
  readonly #mandate: Mandate | undefined;

  /** With a mandate, it signs in the name of the key that gave that. */
  constructor(key: KeyObject, mandate?: Mandate) {
    this.#key = key;
    this.#mandate = mandate;
    this.publicKey = mandate?.key ?? `ed25519:${createPublicKey(key).export({ format: 'jwk' }).x}`;
  }

  sign(value: object): Signature {
    return {
      key: this.publicKey,
      value: sign(null, bytesOf(value), this.#key).toString('base64url'),
      ...this.#mandate,
    };
  }

  /** Ed25519 gives a value one signature, and making it again takes a third of the time of verifying it. */
  hasSigned(value: object, signature: Signature): boolean {
    const [own, given] = [Buffer.from(this.sign(value).value), Buffer.from(signature.value)];
    return signature.key === this.publicKey && own.length === given.length && timingSafeEqual(own, given);
  }
}

/** Whether the key that the signature names has signed this value. Whether that key is trusted is another matter. */
export function isSigned(value: object, signature: unknown): signature is Signature {
  if (!isSignature(signature)) return false;
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: signature.key.slice('ed25519:'.length) };
  try {
    return verify(null, bytesOf(value), { key: jwk, format: 'jwk' }, Buffer.from(signature.value, 'base64url'));
  } catch {
    return false;
  }
}
