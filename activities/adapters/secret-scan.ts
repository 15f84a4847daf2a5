import { lintSource } from '@secretlint/core';
import { rules as recommended } from '@secretlint/secretlint-rule-preset-recommend';
import type { Secrets } from './secrets.js';

export interface SecretHit {
  /** What kind of secret. Never the scanner's message, which quotes it. */
  kind: string;
  range: readonly [start: number, end: number];
}

const RULES = recommended
  // An agent could otherwise switch the scan off with a comment. Disabling the rule through its preset has no effect.
  .filter(({ meta }) => !meta.id.endsWith('filter-comments'))
  .map((rule) => ({ id: rule.meta.id, rule, options: { enableIDScanRule: true } }));

/** A shorter value of the fleet's own, such as `production`, is as likely to be an ordinary word. */
const MIN_KNOWN_LENGTH = 12;

/** Finds well-known kinds of credential, and the values of this machine's own secrets. */
export async function findSecrets(content: string, known?: Secrets): Promise<SecretHit[]> {
  const { messages } = await lintSource({
    source: { content, filePath: 'change.txt', contentType: 'text' },
    options: { config: { rules: RULES }, noPhysicFilePath: true },
  });
  const own = (known?.values ?? []).filter((value) => value.length >= MIN_KNOWN_LENGTH && content.includes(value));
  return [
    ...messages.map(({ ruleId, range }) => ({ kind: ruleId.replace('@secretlint/secretlint-rule-', ''), range })),
    ...own.map((value): SecretHit => {
      const start = content.indexOf(value);
      return { kind: "the fleet's own", range: [start, start + value.length] };
    }),
  ];
}

export async function redactSecrets(text: string): Promise<string> {
  const found = (await findSecrets(text)).map(({ range }) => text.slice(...range));
  return found.reduce((redacted, secret) => (secret ? redacted.replaceAll(secret, '[secret]') : redacted), text);
}
