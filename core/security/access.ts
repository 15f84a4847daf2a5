/** Who may do what, once the policy has `access`. */
import { type Decision, type Gate, rolesAt } from '../review/decision.js';
import type { Access } from '../schemas/governance.js';
import type { Problem } from '../util/errors.js';
import { canonicalJson } from '../util/json.js';
import type { Scope } from './scopes.js';
import { type AccessRole, isSignature, type Mandate, type Signature, type Statement } from './signature.js';
import { isSigned } from './signing.js';

const ROLES_FOR: Record<Exclude<Statement['action'], 'decide'>, AccessRole[]> = {
  submit: ['submitter'],
  revive: ['approver', 'operator'],
  tell: ['approver', 'operator'],
  propose: ['operator'],
  order: ['operator'],
  ask: ['submitter', 'approver', 'operator'],
};

/** The scope that a delegation needs. None lets a token ask the ledger, and so make another token. */
const SCOPE_FOR: Partial<Record<Statement['action'], Scope>> = {
  submit: 'submit',
  decide: 'decide',
  revive: 'decide',
  tell: 'decide',
  propose: 'operate',
  order: 'operate',
};

/** `mandates` are those that have neither ended nor been revoked. */
export type LiveAccess = Access & { mandates?: readonly Mandate[] };

export function statementOf({ kind, digest, note, agent, budget, comments, commit, bundle }: Decision): Statement {
  return { action: 'decide', kind, digest, note, agent, budget, comments, commit, bundle };
}

/** Undefined for a key that is unknown or revoked. */
export function ownerOf({ people, revoked }: Access, publicKey: string | undefined): string | undefined {
  return Object.entries(people).find(([, { key }]) => key === publicKey && !revoked.includes(key))?.[0];
}

/** The name of the person who signed, if they have one of the roles. An admin has them all. */
export function authorise(
  access: LiveAccess,
  pool: string,
  statement: Statement,
  signature: unknown,
  roles: readonly AccessRole[] = statement.action === 'decide' ? [] : ROLES_FOR[statement.action],
): string | Problem {
  const wanted = [...roles, 'admin'].join(' or ');
  if (signature === undefined || signature === null) {
    return {
      code: 'unsigned',
      message: `This pool takes that only if it is signed, by a key with the role ${wanted}. See: yardmaster keys --help`,
    };
  }
  if (!isSignature(signature) || !isGenuine(pool, statement, signature)) {
    return {
      code: 'bad_signature',
      message: 'The signature is not for this message. Nothing in it may be changed after signing.',
    };
  }
  const { delegation } = signature;
  // As a whole, or anyone could enter a token of their own with the signature of one that has ended.
  const isLive = (mandate: Mandate): boolean =>
    canonicalJson(mandate) === canonicalJson({ key: signature.key, delegation });
  if (delegation && !access.mandates?.some(isLive))
    return { code: 'token_ended', message: `Token ${delegation.token} has expired or been revoked.` };
  if (delegation && !delegation.scopes.some((scope) => scope === SCOPE_FOR[statement.action]))
    return { code: 'forbidden', message: `Token ${delegation.token} does not have the scope for that.` };
  if (access.revoked.includes(signature.key))
    return { code: 'key_revoked', message: `The key ${signature.key} has been revoked.` };
  const [name, person] = Object.entries(access.people).find(([, { key }]) => key === signature.key) ?? [];
  if (name === undefined || !person)
    return { code: 'unknown_key', message: `The key ${signature.key} is not under access.people in the policy.` };
  if (person.roles.some((role) => role === 'admin' || roles.includes(role))) return name;
  return { code: 'forbidden', message: `${name} does not have the role ${wanted}.` };
}

function isGenuine(pool: string, statement: Statement, { key, value, delegation }: Signature): boolean {
  if (!delegation) return isSigned({ pool, ...statement }, { key, value });
  const { value: given, ...terms } = delegation;
  return (
    isSigned({ ...terms, pool, action: 'delegate' }, { key, value: given }) &&
    isSigned({ pool, ...statement }, { key: delegation.key, value })
  );
}

/** Why a person's approval would not count at a task's gate. It completes "Skipped, as …". */
export function whyNotApprover(
  { people, notSubmitter }: Access,
  name: string,
  { gate, submittedBy }: { gate: Gate | null; submittedBy: string | null },
): string | undefined {
  if (gate?.kind !== 'approval') return undefined;
  if (notSubmitter && submittedBy === name) return 'you submitted it';
  if (gate.approvals?.includes(name)) return 'you have approved it';
  const hasRole = people[name]?.roles.some((role) => role === 'admin' || rolesAt(gate).includes(role));
  return hasRole ? undefined : 'you lack the role';
}

/** What a decision comes to. `approvals` are those that still count, with this one. */
export interface Weight {
  by: string;
  verified: boolean;
  approvals: string[];
  needed: number;
}

export interface Ballot {
  gate: Pick<Gate, 'kind' | 'target'>;
  decision: Decision;
  /** Approvals that the gate has had. They are checked again, since a key may have been revoked. */
  earlier: Decision[];
  submitter: string | null;
}

export function weigh(
  access: LiveAccess | undefined,
  pool: string,
  { gate, decision, earlier, submitter }: Ballot,
): Weight | Problem {
  if (!access) return { by: decision.by, verified: false, approvals: [decision.by], needed: 1 };
  const signerOf = (given: Decision): string | Problem =>
    authorise(access, pool, statementOf(given), given.signature, rolesAt(gate));
  const by = signerOf(decision);
  if (typeof by !== 'string') return by;
  if (decision.kind !== 'approve') return { by, verified: true, approvals: [], needed: 0 };
  if (access.notSubmitter && by === submitter) {
    return { code: 'own_work', message: `${by} submitted this, so someone else has to approve it.` };
  }
  const others = earlier.map(signerOf).filter((name) => typeof name === 'string');
  if (others.includes(by) && others.length < access.approvers) {
    return { code: 'already_approved', message: `${by} has approved this already. It needs another person.` };
  }
  return { by, verified: true, approvals: [...new Set([...others, by])], needed: access.approvers };
}
