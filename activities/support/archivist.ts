/** Answers the ledger's questions for other machines, a page at a time, to those whose roles allow it. */
import { randomUUID } from 'node:crypto';
import QuickLRU from 'quick-lru';
import type { Asking, LedgerPage } from '../../core/protocol/lookup.js';
import { sha256 } from '../../core/review/digest.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import type { Access } from '../../core/schemas/governance.js';
import { ownerOf } from '../../core/security/access.js';
import type { AccessRole } from '../../core/security/signature.js';
import { MINUTE } from '../../core/util/duration.js';
import { type Problem, YardError } from '../../core/util/errors.js';
import type { Ledger } from '../../ledger/database.js';
import { answerTo, type Question, questionSchema } from '../../ledger/questions.js';
import { accessOf } from '../../ledger/tables/tokens.js';
import { createVerifier } from './verifier.js';

export interface Archivist {
  /** Null for a cursor that this worker does not have. */
  askLedger(request: { asking?: Asking; cursor?: string }): Promise<LedgerPage | Problem | null>;
}

/** Well within Temporal's limit for a payload, whatever the characters are. */
const PAGE_LENGTH = 300_000;
const AUDITORS: AccessRole[] = ['approver', 'operator'];

export function createArchivist(ledger: Ledger, consoleUrl: () => string): Archivist {
  const open = new QuickLRU<string, AsyncIterator<unknown>>({ maxSize: 20, maxAge: 10 * MINUTE });

  async function pageOf(rest: AsyncIterator<unknown>): Promise<LedgerPage> {
    const rows: unknown[] = [];
    for (let length = 0; length < PAGE_LENGTH; length += JSON.stringify(rows.at(-1)).length) {
      const next = await rest.next();
      if (next.done) return { rows, cursor: null };
      rows.push(next.value);
    }
    const cursor = randomUUID();
    open.set(cursor, rest);
    return { rows, cursor };
  }

  async function begin({ question: given, stamp, signature, proof, by }: Asking): Promise<LedgerPage | Problem> {
    const { value: question, faults } = parseWith(questionSchema, given);
    if (faults) return { code: 'invalid_request', message: faults.map(describeFault).join('\n') };
    const statement = { action: 'ask', content: sha256(given), stamp } as const;
    // A token would otherwise show the pool to someone who reaches Temporal, and lacks the keys.
    const [content, { sealer }] = [sha256(statement), ledger];
    if (sealer.seal(content) !== content && (!/^.[^-]\S* /.test(proof) || sealer.unseal(proof) !== content))
      return { code: 'key_missing', message: 'This pool is encrypted. Put its keys under encryption.keys.' };

    const sender = await createVerifier(ledger).verifyOrder({ statement, signature, by });
    if ('code' in sender) return sender;
    const access = await accessOf(ledger);
    const isAdmin = !access || hasRole(access, sender.by, []);
    const refusal = access && !isAdmin && whyRefused(access, sender.by, question);
    if (refusal) return { code: 'forbidden', message: `${sender.by} ${refusal}.` };
    const asker = { name: sender.by, onlyOwnTokens: !isAdmin, consoleUrl: consoleUrl() };
    return pageOf(answerTo(ledger, question, asker));
  }

  return {
    async askLedger({ asking, cursor = '' }) {
      const rest = open.get(cursor);
      open.delete(cursor);
      try {
        return asking ? await begin(asking) : rest ? await pageOf(rest) : null;
      } catch (error) {
        if (error instanceof YardError) return { code: error.code, message: error.message };
        throw error;
      }
    },
  };
}

function hasRole({ people }: Access, name: string, roles: readonly AccessRole[]): boolean {
  return people[name]?.roles.some((role) => role === 'admin' || roles.includes(role)) ?? false;
}

/** For someone who has a role, and is no admin. */
function whyRefused(access: Access, name: string, question: Question): string | undefined {
  const lacking = (roles: AccessRole[]): string | undefined =>
    hasRole(access, name, roles) ? undefined : `does not have the role ${[...roles, 'admin'].join(' or ')}`;
  if (['entries', 'audit', 'verify'].includes(question.kind)) return lacking(AUDITORS);
  if (question.kind !== 'add-token') return undefined;
  if (question.name !== name || ownerOf(access, question.mandate?.key) !== name)
    return 'is no admin, and so can get only tokens of their own';
  if (question.scopes.includes('codec')) return lacking([]);
  return question.scopes.includes('audit') ? lacking(AUDITORS) : undefined;
}
