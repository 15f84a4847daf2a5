import type { PolicyVersion } from '../protocol/lookup.js';
import type { InForce, Policy } from '../schemas/policy.js';
import { withRemotes } from '../security/remote.js';
import { canonicalJson, entryOf, isRecord } from '../util/json.js';

export interface PolicyDifference {
  /** The key, as in `agents.claude.capacity`. */
  path: string;
  from: unknown;
  to: unknown;
}

export interface KeyedDifference extends PolicyDifference {
  /** The parts of `path`, some of which may have dots in them. */
  keys: string[];
}

export const withoutKeys = ({ keys, ...difference }: KeyedDifference): PolicyDifference => difference;

export function diffPolicies(from: Policy, to: Policy): PolicyDifference[] {
  return differencesOf(from, to).map(withoutKeys);
}

export function differencesOf(from: Policy, to: Policy): KeyedDifference[] {
  return diff(from, withRemotes(withRevocations(to, from), from), []);
}

/** A key stays revoked although the file, or an older version, does not say so. */
export function withRevocations(policy: Policy, { access }: Pick<Policy, 'access'>): Policy {
  if (!policy.access || !access) return policy;
  return {
    ...policy,
    access: { ...policy.access, revoked: [...new Set([...access.revoked, ...policy.access.revoked])] },
  };
}

function diff(from: unknown, to: unknown, path: string[]): KeyedDifference[] {
  if (isRecord(from) && isRecord(to)) {
    const keys = new Set([...Object.keys(from), ...Object.keys(to)]);
    return [...keys].flatMap((key) => diff(entryOf(from, key), entryOf(to, key), [...path, key]));
  }
  return canonicalJson(from) === canonicalJson(to)
    ? []
    : [{ path: path.join('.'), keys: path, from: from ?? null, to: to ?? null }];
}

export function describeChange({ path, from, to }: PolicyDifference): string {
  if (from === null) return `${path}: added, ${JSON.stringify(to)}`;
  return to === null ? `${path}: removed` : `${path}: ${JSON.stringify(from)} -> ${JSON.stringify(to)}`;
}

/** Of versions that come newest first, the one that a rollback goes back to. During a trial, that is the one in force. */
export function lastStable(versions: readonly PolicyVersion[], { policy, trial }: InForce): PolicyVersion | undefined {
  const whole = versions.filter(({ share }) => share === 100);
  // A version that its own change went on to replace was never stable.
  const stable = whole.filter(({ change }, index) => change !== whole[index - 1]?.change);
  return stable.find((version) => trial !== undefined || diffPolicies(policy, version.policy).length > 0);
}
