import { lintSource } from '@secretlint/core';
import { rules as recommended } from '@secretlint/secretlint-rule-preset-recommend';
import type { ChangedFile } from '../../core/review.js';
import type { Secrets } from './secrets.js';

export interface SecretHit {
  /** What kind of secret. Never the scanner's message, which quotes it. */
  kind: string;
  value: string;
}

const RULES = recommended
  // An agent could otherwise switch the scan off with a comment. Disabling the rule through its preset has no effect.
  .filter(({ meta }) => !meta.id.endsWith('filter-comments'))
  .map((rule) => ({ id: rule.meta.id, rule, options: { enableIDScanRule: true } }));

/** A shorter value of the fleet's own, such as `production`, is as likely to be an ordinary word. */
const MIN_KNOWN_LENGTH = 12;
const OWN = "the fleet's own";

/** Finds well-known kinds of credential, and the values of this machine's own secrets. */
export async function findSecrets(content: string, known?: Secrets): Promise<SecretHit[]> {
  const { messages } = await lintSource({
    source: { content, filePath: 'change.txt', contentType: 'text' },
    options: { config: { rules: RULES }, noPhysicFilePath: true },
  });
  const own = (known?.values ?? []).filter((value) => value.length >= MIN_KNOWN_LENGTH && content.includes(value));
  const found = messages.map(({ ruleId, range, data = {} }) => {
    // A rule's range can miss the end of the value, which it then gives among the parts of its message.
    const quoted = Object.entries(data).flatMap(([name, part]) =>
      name !== 'typeName' && typeof part === 'string' ? [part] : [],
    );
    const value = quoted.find((part) => part.length >= 8 && content.includes(part)) ?? content.slice(...range);
    return { kind: ruleId.replace('@secretlint/secretlint-rule-', ''), value };
  });
  return [...found, ...own.map((value) => ({ kind: OWN, value }))].filter(({ value }) => value !== '');
}

export async function redactSecrets(text: string): Promise<string> {
  return (await findSecrets(text)).reduce((redacted, { value }) => redacted.replaceAll(value, '[secret]'), text);
}

/** Stands in saved work where a secret stood. It has no character that would end a string or a word. */
export const markOf = (kind: string): string => `REDACTED_SECRET__${kind.replace(/\W+/g, '_')}__`;
const MARK = /REDACTED_SECRET__([a-z0-9]\w*?)__/g;

export interface Addition extends SecretHit {
  /** The secret itself was taken out when the work was saved. */
  isMark: boolean;
}

export async function secretsAddedBy({ addedLines, removedLines }: ChangedFile, known: Secrets): Promise<Addition[]> {
  if (addedLines.length === 0) return [];
  const [added, removed] = [addedLines.join('\n'), removedLines.join('\n')];
  const marks = [...added.matchAll(MARK)].map(([value, kind = '']) => ({
    kind: value === markOf(OWN) ? OWN : kind,
    value,
    isMark: true,
  }));
  const secrets = (await findSecrets(added, known)).map((hit) => ({ ...hit, isMark: false }));
  // One that was on the line before the edit is not this change's doing.
  return [...secrets, ...marks].filter(({ value }) => !removed.includes(value));
}
