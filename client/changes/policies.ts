import {
  differencesOf,
  diffPolicies,
  lastStable,
  type PolicyDifference,
  withoutKeys,
  withRevocations,
} from '../../core/change/policy-diff.js';
import {
  beside,
  describeMissed,
  type PolicyFile,
  type Standing,
  standingOf,
} from '../../core/change/policy-standing.js';
import type { PolicyVersion } from '../../core/protocol/lookup.js';
import type { InForce, Policy } from '../../core/schemas/policy.js';
import { unenforceable } from '../../core/task/pricing.js';
import type { Duration } from '../../core/util/duration.js';
import { InputError, NotFoundError, RefusedError } from '../../core/util/errors.js';
import { entryOf } from '../../core/util/json.js';
import { oneLine } from '../../core/util/text.js';
import { policyFileOf, pullInto, sourceOf } from '../config/policy-file.js';
import { policyWithRemotes } from '../config/remotes.js';
import { lookUp } from '../connection/lookup.js';
import type { Session } from '../connection/session.js';
import type { TaskHandle } from '../tasks/task-handle.js';
import { callOff, propose } from './changes.js';

export interface ChangeOptions {
  reason?: string;
  /** The current user by default. With `access` on, it is the owner of the key. */
  by?: string;
}

export interface PolicyOptions extends ChangeOptions {
  /** The percentage of tasks to try it on, and for how long at least, in place of those under `changes.trial`. */
  share?: number;
  watch?: Duration;
}

export interface ProposedPolicy {
  /** Null if there is no difference. */
  change: TaskHandle | null;
  changes: PolicyDifference[];
  /** `change` is not a new one, but the one under way, which has been told to undo itself. */
  calledOff?: true;
}

const NO_FILE = 'no file';

/** The pool's policy. Every way of altering it is a change, which passes the same review and gate. */
export class Policies {
  readonly #session: Session;
  #known: { version: number; standing: Standing } | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  async current(): Promise<InForce> {
    const policy = await this.#session.guard(this.#session.policy());
    if (!policy) throw this.#session.noWorker();
    return policy;
  }

  /** Proposes the configuration's policy keys as the next version, unless that would undo another's change. */
  async apply({
    overwrite = false,
    ...options
  }: PolicyOptions & { overwrite?: boolean } = {}): Promise<ProposedPolicy> {
    const current = await this.current();
    const file = await this.#fileUnder(current, options.by);
    if (!this.#session.local.holdsPolicy)
      throw new InputError('no_policy', 'This file has no policy. Get it first, with: yardmaster policy pull');
    const { missed } = overwrite ? { missed: [] } : await standingOf(file, current.policy, () => this.history());
    if (missed.length > 0) {
      const lines = [
        'The file is out of date, and would undo these changes:',
        ...missed.map((one) => `  ${oneLine(describeMissed(one), 400)}`),
        'To take them in: yardmaster policy pull. To undo them: yardmaster policy apply --overwrite',
      ];
      throw new RefusedError('file_out_of_date', lines.join('\n'));
    }
    // The control machine judges this too, but may not know yet which models this file names.
    const isChanged = diffPolicies(current.policy, file.policy).length > 0;
    const unpriced = isChanged ? unenforceable(file.policy, this.#session.local.agents ?? {}) : undefined;
    if (unpriced) throw new RefusedError(unpriced.code, unpriced.message);
    return this.#propose(current, file.policy, { ...options, source: file.source });
  }

  /** How the configuration differs from the policy in force: by its own edits, and by changes that it has missed. */
  async standing(): Promise<Standing> {
    if (!this.#session.local.holdsPolicy) return { edits: [], missed: [] };
    const current = await this.current();
    if (this.#known?.version !== current.version) {
      const standing = await standingOf(await this.#fileUnder(current), current.policy, () => this.history());
      this.#known = { version: current.version, standing };
    }
    return this.#known.standing;
  }

  /** Writes the changes that the configuration has missed into its file. `replaced` are the keys that both had changed. */
  async pull(): Promise<{
    version: number;
    pulled: PolicyDifference[];
    replaced: string[];
    edits: PolicyDifference[];
  }> {
    const current = await this.current();
    const file = await this.#fileUnder(current);
    const { holdsPolicy, file: path = '' } = this.#session.local;
    const all = differencesOf(current.policy, file.policy);
    const { edits, missed } = holdsPolicy
      ? await standingOf(file, current.policy, () => this.history())
      : { edits: all.filter(({ from }) => from === null), missed: all.filter(({ from }) => from !== null) };
    for await (const stored of this.history()) {
      if (stored.version > current.version) continue;
      pullInto(path, { ...stored, policy: current.policy }, missed);
      break;
    }
    const pulled = missed.map(({ path: key, from, to }) => ({ path: key, from: to, to: from }));
    const replaced = missed.flatMap((one) => ('isContested' in one && one.isContested ? one.path : []));
    return { version: current.version, pulled, replaced, edits: edits.map(withoutKeys) };
  }

  get #besideFile(): string {
    const { file, policyAsOf } = this.#session.local;
    return file === undefined ? NO_FILE : beside(sourceOf({ file, policyAsOf }));
  }

  async #fileUnder(current: InForce, by?: string): Promise<PolicyFile> {
    const { local, user } = this.#session;
    const { file, policy } = local;
    if (file === undefined || !policy)
      throw new InputError('no_config', 'A policy comes from a configuration, and this connection has none.');
    const own = { ...local, file, policy: await policyWithRemotes({ ...local, policy }) };
    return policyFileOf(own, [by ?? user, this.#session.nameUnder(current.policy)]);
  }

  /** Every version, or those before the given one, the newest first. */
  async *history(before?: number): AsyncGenerator<PolicyVersion> {
    while (before !== 1) {
      const page = await this.#session.guard(lookUp(this.#session, { kind: 'policies', before }));
      yield* page;
      before = page.at(-1)?.version ?? 1;
    }
  }

  /** Undoes the change that is under way. With none, or with `to`, it proposes an earlier version again. */
  async rollback({ to, ...options }: ChangeOptions & { to?: number } = {}): Promise<ProposedPolicy> {
    const change = to === undefined ? await callOff(this.#session, 'policy') : undefined;
    if (change) return { change, changes: [], calledOff: true };
    const current = await this.current();
    const versions: PolicyVersion[] = [];
    for await (const next of this.history()) {
      versions.push(next);
      if (to === undefined ? !lastStable(versions, current) : next.version !== to) continue;
      return this.#propose(current, next.policy, {
        reason: `Back to version ${next.version}.`,
        ...options,
        share: 100,
        watch: '0s',
        source: this.#besideFile,
      });
    }
    throw new NotFoundError(
      'version_not_found',
      to === undefined ? 'There is no earlier stable version.' : `There is no version ${to}.`,
    );
  }

  /** Takes a person's name, or a public key. An open change is called off first, as it may be that key's own. */
  async revoke(who: string, options: ChangeOptions = {}): Promise<ProposedPolicy> {
    const current = await this.current();
    const { policy } = current;
    const { access } = policy;
    const key =
      entryOf(access?.people ?? {}, who)?.key ??
      Object.values(access?.people ?? {}).find((person) => person.key === who)?.key;
    if (!access || key === undefined)
      throw new NotFoundError('key_not_found', `The policy has no person or key "${who}". See: yardmaster keys list`);
    if (await (await callOff(this.#session, 'policy'))?.result()) return this.revoke(who, options);
    const next = { ...policy, access: { ...access, revoked: [...access.revoked, key] } };
    return this.#propose(current, next, {
      reason: `Revoke the key of ${who}.`,
      ...options,
      share: 100,
      watch: '0s',
      source: this.#besideFile,
    });
  }

  /**
   * Proposes a whole policy, such as `current` gives, as the next version. With `replaces`, it is refused unless that
   * version is still in force.
   */
  async propose(
    given: Policy,
    { replaces, ...options }: PolicyOptions & { replaces?: number } = {},
  ): Promise<ProposedPolicy> {
    const current = await this.current();
    return this.#propose({ ...current, version: replaces ?? current.version }, given, {
      ...options,
      source: NO_FILE,
    });
  }

  async #propose(
    current: InForce,
    given: Policy,
    { by = this.#session.user, reason = 'No reason given.', ...options }: PolicyOptions & { source: string },
  ): Promise<ProposedPolicy> {
    const changes = diffPolicies(current.policy, given);
    if (changes.length === 0 && !current.trial) return { change: null, changes };
    const proposal = {
      target: 'policy',
      policy: withRevocations(given, current.policy),
      replaces: current.version,
      by,
      reason,
      ...options,
    };
    return { change: await propose(this.#session, proposal), changes };
  }
}
