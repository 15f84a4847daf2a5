/** The configuration as a copy of the policy: what it states, and writing the pool's changes into it. */
import { realpathSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { type Document, isNode, parseDocument, stringify } from 'yaml';
import { differencesOf, type KeyedDifference } from '../../core/change/policy-diff.js';
import type { PolicyFile } from '../../core/change/policy-standing.js';
import type { PolicyVersion } from '../../core/protocol/lookup.js';
import { sha256 } from '../../core/review/digest.js';
import type { Config } from '../../core/schemas/config.js';
import { InputError, messageOf } from '../../core/util/errors.js';
import { field, isRecord } from '../../core/util/json.js';
import { listSome } from '../../core/util/text.js';
import { parseConfig } from './config.js';
import { edited, textOf } from './edit.js';

/** The sections whose entries also have machine keys. */
const SERVED = ['agents', 'repos', 'traffic'];

/** A copy from before the last pull, as git may put back, counts as another file. */
export const sourceOf = ({ file, policyAsOf }: Pick<Config, 'file' | 'policyAsOf'>): string =>
  sha256([hostname(), realpathSync(file), policyAsOf ?? null]).slice(0, 16);

export function policyFileOf(
  { file, policy, policyAsOf }: Pick<Config, 'file' | 'policy' | 'policyAsOf'>,
  users: PolicyFile['users'],
): PolicyFile {
  const data: unknown = parseDocument(textOf(file), { merge: true }).toJS();
  const has = (keys: readonly string[]): boolean => field(data, ...keys) !== undefined;
  const states = (keys: readonly string[]): boolean => has(keys[2] === 'remote' ? keys.slice(0, 2) : keys);
  return {
    policy,
    source: sourceOf({ file, policyAsOf }),
    asOf: policyAsOf,
    users,
    states: (keys) => states(keys) || has(['elsewhere', ...keys]),
  };
}

/** Gives each of these keys the pool's value. Nothing is written unless the file then says just that. */
export function pullInto(file: string, { at, policy }: PolicyVersion, wanted: readonly KeyedDifference[]): void {
  const refuse = (why: string): InputError =>
    new InputError('cannot_pull', `${file} is left as it is. ${why} See: yardmaster policy history`);
  const moved = wanted.find(({ keys }) => keys[0] === 'repos' && keys[2] === 'remote');
  if (moved) throw refuse(`The pool's repository ${moved.keys[1]} is now ${String(moved.from)}. Mend its url first.`);

  let text: string;
  let left: string[];
  try {
    text = edited(textOf(file), (document) => {
      for (const difference of wanted) takeOver(document, difference);
      document.set('policyAsOf', at);
    });
    const paths = differencesOf(policy, parseConfig(text, file).policy).map(({ path }) => path);
    left = wanted.flatMap(({ path }) => (paths.includes(path) ? path : []));
  } catch (error) {
    throw refuse(`Change ${listSome(wanted.map(({ path }) => path))} by hand. ${messageOf(error)}`);
  }
  if (left.length > 0) throw refuse(`Change ${listSome(left)} by hand.`);
  writeFileSync(file, text, { flush: true });
}

function takeOver(document: Document, { keys, from: pools }: KeyedDifference): void {
  const isServed = SERVED.includes(keys[0] ?? '');
  const path = isServed && !document.hasIn(keys.slice(0, 2)) ? ['elsewhere', ...keys] : keys;
  const old: unknown = document.getIn(path, true);
  if (pools !== null) {
    const { remote, ...rules } = isRecord(pools) ? pools : {};
    const node = document.createNode(keys[0] === 'repos' && keys.length === 2 ? rules : pools);
    if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
    document.setIn(path, node);
  } else if (isNode(old)) {
    document.deleteIn(path);
    if (!isServed || keys.length > 2 || path !== keys) return;
    // Only this file has its machine keys.
    const lines = stringify({ [keys.join('.')]: old })
      .trimEnd()
      .split('\n');
    document.comment = [document.comment, ' The pool no longer has this:', ...lines.map((line) => ` ${line}`)]
      .filter(Boolean)
      .join('\n');
  }
}
