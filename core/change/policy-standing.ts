/** How a file stands to the policy in force: which differences are its own edits, and which it has missed. */
import type { PolicyVersion } from '../protocol/lookup.js';
import type { Policy } from '../schemas/policy.js';
import { describeChange, differencesOf, type KeyedDifference } from './policy-diff.js';

export interface PolicyFile {
  policy: Policy;
  /** Names the file in the versions that came from it. */
  source: string;
  /** When the version was made that it was last brought up to. A number would be given out again after a restore. */
  asOf: string | undefined;
  /** The names that its user goes by. */
  users: readonly (string | undefined)[];
  /** Whether it says anything about a key, as opposed to leaving the default. */
  states(keys: readonly string[]): boolean;
}

/** `from` is what the pool has, and `to` what the file would make of it. */
export interface Missed extends KeyedDifference {
  version: number;
  by: string;
  at: string;
  /** The file has changed this key too. */
  isContested: boolean;
}

export interface Standing {
  edits: KeyedDifference[];
  missed: Missed[];
}

/** The source of a rollback or a revocation that was ordered where this file is. Its user knows of that. */
export const beside = (source: string): string => `beside ${source}`;

const overlap = (one: readonly string[], other: readonly string[]): boolean =>
  one.slice(0, other.length).every((key, index) => key === other[index]);

/** `history` comes newest first, and is read only as far back as the file's last contact with the pool. */
export async function standingOf(
  file: PolicyFile,
  inForce: Policy,
  history: () => AsyncIterable<PolicyVersion>,
): Promise<Standing> {
  const differences = differencesOf(inForce, file.policy);
  const isKnown = ({ at, source }: PolicyVersion): boolean => source === file.source || at <= (file.asOf ?? '');
  const versions: PolicyVersion[] = [];
  for await (const version of differences.length > 0 ? history() : []) {
    if (version.share === 100 && versions.push(version) && isKnown(version)) break;
  }
  const base = versions.at(-1);
  if (!base) return { edits: differences, missed: [] };

  const touches = (from: Policy, to: Policy, keys: string[]): boolean =>
    differencesOf(from, to).some((change) => overlap(change.keys, keys));
  // Versions of 0.2.0 and before name no source, and nor do those that only record a remote.
  const isOwn = ({ source, author, change, version }: PolicyVersion): boolean =>
    (!source || source === beside(file.source)) && (file.users.includes(author) || (change === '' && version > 1));
  const causeOf = ({ keys }: KeyedDifference): PolicyVersion | undefined => {
    const later = versions.filter(({ policy }, index) => touches((versions[index + 1] ?? base).policy, policy, keys));
    const others = touches(base.policy, inForce, keys) ? later.find((version) => !isOwn(version)) : undefined;
    // A file that has never met the pool cannot mean to take away what it does not mention.
    return others ?? (isKnown(base) || isOwn(base) || file.states(keys) ? undefined : base);
  };
  const standing: Standing = { edits: [], missed: [] };
  for (const difference of differences) {
    const cause = causeOf(difference);
    const isContested = file.states(difference.keys) && touches(base.policy, file.policy, difference.keys);
    if (cause)
      standing.missed.push({ ...difference, version: cause.version, by: cause.author, at: cause.at, isContested });
    else standing.edits.push(difference);
  }
  return standing;
}

/** As the pool has changed, seen from the file. */
export function describeMissed({ path, from, to, by, version, at }: Missed): string {
  return `${describeChange({ path, from: to, to: from })} (by ${by}, in version ${version}, at ${at})`;
}

export function standingLines({ edits, missed }: Standing): string[] {
  const part = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)] : [];
  return [
    ...part(
      'The file lacks changes of the policy. To take them in: yardmaster policy pull',
      missed.map(describeMissed),
    ),
    ...part(
      `Drift: the configuration differs from the policy. To apply it${missed.length > 0 ? ' after that' : ''}: yardmaster policy apply`,
      edits.map(describeChange),
    ),
  ];
}
