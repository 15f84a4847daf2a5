import { InputError } from '../core/errors.js';

/** UTF-8, or UTF-16 as Windows tools write it. Anything else is refused rather than guessed at. */
export function decodeText(bytes: Uint8Array, source: string): string {
  const [first, second] = bytes;
  const littleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const bigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  try {
    return new TextDecoder(littleEndian ? 'utf-16le' : bigEndian ? 'utf-16be' : 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    const line = new TextDecoder().decode(bytes).split('\ufffd')[0]?.split('\n').length;
    throw new InputError('bad_encoding', `${source}:${line}: this is not UTF-8 text. Save the file as UTF-8.`);
  }
}
