import { readFileSync } from 'node:fs';
import { messageOf, YardError } from '../../core/errors.js';
import { isRecord, type Json } from '../../core/json.js';
import { readReference } from '../../core/reference.js';
import type { Config } from '../../core/schemas/config.js';

const MASK = '[secret]';
/** Masking a shorter value would shred ordinary text and hide nothing. */
const MIN_MASKED_LENGTH = 4;

/** Resolves references to secrets, and remembers the values so that it can keep them out of any text. */
export class Secrets {
  /** Longest first, so that a secret which contains another is masked whole. */
  private forms: string[] = [];

  /** Knows every secret that this machine can resolve, as an agent may come across one that it was not given. */
  static of({ agents, repos }: Config): Secrets {
    const secrets = new Secrets();
    const settings = [...Object.values(agents), ...Object.values(repos)].flatMap((owner) => [
      ...Object.values('env' in owner ? owner.env : owner.headers),
      ...('url' in owner ? [owner.url] : []),
      ...('github' in owner ? [owner.github.token] : []),
    ]);
    for (const setting of settings) {
      try {
        secrets.resolve(setting);
      } catch {
        // It belongs to another machine, or its user will report it.
      }
    }
    return secrets;
  }

  get values(): readonly string[] {
    return this.forms;
  }

  resolve(setting: string): string {
    const reference = readReference(setting);
    if (!reference) return setting;
    const value = reference.source === 'env' ? fromEnvironment(reference.name) : fromFile(reference.name);
    // Agent programs print JSON, in which a value may be escaped. A header's value may be printed without its scheme.
    const forms = [value, JSON.stringify(value).slice(1, -1), value.replace(/^(Bearer|Basic) /, '')];
    this.forms = [...new Set([...this.forms, ...forms])]
      .filter((form) => form.length >= MIN_MASKED_LENGTH)
      .toSorted((a, b) => b.length - a.length);
    return value;
  }

  resolveAll(settings: Record<string, string>): Record<string, string> {
    return Object.fromEntries(Object.entries(settings).map(([key, setting]) => [key, this.resolve(setting)]));
  }

  mask(text: string): string {
    return this.forms.reduce((masked, form) => masked.replaceAll(form, MASK), text);
  }

  maskJson(value: Json): Json {
    if (typeof value === 'string') return this.mask(value);
    if (Array.isArray(value)) return value.map((item) => this.maskJson(item));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.mask(key), this.maskJson(item)]));
  }

  /** Masks text that comes in pieces, by holding back an end that could be the start of a secret. */
  stream(emit: (text: string) => void): { write: (text: string) => void; end: () => void } {
    let held = '';
    return {
      write: (text) => {
        const masked = this.mask(held + text);
        const cut = masked.length - Math.max(0, ...this.forms.map((form) => overlap(masked, form)));
        held = masked.slice(cut);
        emit(masked.slice(0, cut));
      },
      end: () => emit(held),
    };
  }
}

/** The length of the longest end of `text` that begins `secret`. */
function overlap(text: string, secret: string): number {
  let length = Math.min(text.length, secret.length - 1);
  while (length > 0 && !text.endsWith(secret.slice(0, length))) length--;
  return length;
}

function fromEnvironment(name: string): string {
  const value = Object.hasOwn(process.env, name) ? process.env[name] : undefined;
  if (!value) throw new YardError('secret_missing', `The variable ${name} is not set in the worker's environment.`);
  return value;
}

function fromFile(path: string): string {
  try {
    return readFileSync(path, 'utf8').trimEnd();
  } catch (error) {
    throw new YardError('secret_missing', `A secret's file cannot be read: ${messageOf(error)}`);
  }
}
