import { lintSource } from '@secretlint/core';
import { secretLintProfiler } from '@secretlint/profiler';
import { rules as recommended } from '@secretlint/secretlint-rule-preset-recommend';

export interface SecretHit {
  /** What kind of secret. Never the scanner's message, which quotes it. */
  kind: string;
  value: string;
}

// The scanner keeps the timings of every scan for good, and searches them all at each. It has no option against that.
secretLintProfiler.mark = (): void => undefined;

const RULES = recommended
  // An agent could otherwise switch the scan off with a comment. Disabling the rule through its preset has no effect.
  .filter(({ meta }) => !meta.id.endsWith('filter-comments'))
  .map((rule) => ({ id: rule.meta.id, rule, options: { enableIDScanRule: true } }));

/** A shorter value of the fleet's own, such as `production`, is as likely to be an ordinary word. */
export const MIN_KNOWN_LENGTH = 12;
const OWN = "the fleet's own";

/** Finds well-known kinds of credential, and the values of this machine's own secrets. */
export async function findSecrets(content: string, known: readonly string[] = []): Promise<SecretHit[]> {
  const { messages } = await lintSource({
    source: { content, filePath: 'change.txt', contentType: 'text' },
    options: { config: { rules: RULES }, noPhysicFilePath: true },
  });
  const own = known.filter((value) => value.length >= MIN_KNOWN_LENGTH && content.includes(value));
  const found = messages.map(({ ruleId, range, data = {} }) => {
    // A rule's range can miss the end of the value, which it then gives among the parts of its message.
    const quoted = Object.entries(data).flatMap(([name, part]) =>
      name !== 'typeName' && typeof part === 'string' ? [part] : [],
    );
    const value = quoted.find((part) => part.length >= 8 && content.includes(part)) ?? content.slice(...range);
    // Of a URL, the login alone: a rule takes all up to the next space for part of it.
    const login = /^[\w+:]+:\/\/([^\s/@]*:[^\s@]+)@/.exec(value)?.[1];
    return { kind: ruleId.replace('@secretlint/secretlint-rule-', ''), value: login ?? value };
  });
  return [...found, ...own.map((value) => ({ kind: OWN, value }))].filter(
    ({ value }) => value !== '' && findMarks(value).length === 0,
  );
}

export async function redactSecrets(text: string): Promise<string> {
  return (await findSecrets(text)).reduce((redacted, { value }) => redacted.replaceAll(value, '[secret]'), text);
}

/** A secret of several lines keeps them and their marks, so that the lines after it keep their numbers. */
export async function redactPatch(patch: string): Promise<string> {
  const masked = (value: string): string => value.replace(/(^|\n.)[^\n]*/g, '$1[secret]');
  return (await findSecrets(patch)).reduce((redacted, { value }) => redacted.replaceAll(value, masked), patch);
}

/** Stands in saved work where a secret stood. It has no character that would end a string or a word. */
export const markOf = (kind: string): string => `REDACTED_SECRET__${kind.replace(/\W+/g, '_')}__`;
const MARK = /REDACTED_SECRET__([a-z0-9]\w*?)__/g;

export function findMarks(content: string): SecretHit[] {
  return [...content.matchAll(MARK)].map(([value, kind = '']) => ({ kind: value === markOf(OWN) ? OWN : kind, value }));
}
