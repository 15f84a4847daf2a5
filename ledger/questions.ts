/** What `audit`, `report` and `tokens` ask of the ledger, in one form for its own machine and for any other. */
import { z } from 'zod';
import type { PastTask } from '../core/audit/history.js';
import type { AuditLine, Verification } from '../core/audit/verify.js';
import { person } from '../core/schemas/governance.js';
import type { Policy } from '../core/schemas/policy.js';
import { isScope, type Scope } from '../core/security/scopes.js';
import { type Mandate, isMandate } from '../core/security/signature.js';
import { isoTime } from '../core/util/duration.js';
import { NotFoundError } from '../core/util/errors.js';
import { oneLine } from '../core/util/text.js';
import { type Ledger, retryWhileBusy } from './database.js';
import { type Entry, latestEntries, readAudit } from './tables/entries.js';
import { readHistory, readWaiting } from './tables/history.js';
import { currentPolicy } from './tables/policies.js';
import { addToken, type ListedToken, listTokens, revokeToken, type TokenInfo } from './tables/tokens.js';
import { verifyLedger } from './verify.js';

export type Question =
  | { kind: 'entries'; subject?: string; events?: string[]; since?: string; limit: number }
  | { kind: 'audit' }
  | { kind: 'verify'; key?: string }
  | { kind: 'history'; since: string | null; until: string | null; labels: readonly string[] }
  | { kind: 'waiting'; labels: readonly string[] }
  | { kind: 'policy' }
  | { kind: 'tokens' }
  | { kind: 'revoke-token'; which: string }
  | {
      kind: 'add-token';
      id: string;
      name: string;
      scopes: Scope[];
      expiresAt: string;
      hash: string;
      mandate?: Mandate;
    };

export interface Rows {
  entries: Entry;
  audit: AuditLine;
  verify: Verification;
  history: PastTask;
  waiting: PastTask;
  policy: Policy;
  tokens: ListedToken;
  'revoke-token': string;
  'add-token': TokenInfo & { consoleUrl: string };
}

const [text, texts] = [z.string(), z.array(z.string())];

export const questionSchema: z.ZodType<Question> = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('entries'),
    subject: text.optional(),
    events: texts.optional(),
    since: text.optional(),
    limit: z.int().min(1),
  }),
  z.object({ kind: z.literal('audit') }),
  z.object({ kind: z.literal('verify'), key: text.optional() }),
  z.object({ kind: z.literal('history'), since: text.nullable(), until: text.nullable(), labels: texts }),
  z.object({ kind: z.literal('waiting'), labels: texts }),
  z.object({ kind: z.literal('policy') }),
  z.object({ kind: z.literal('tokens') }),
  z.object({ kind: z.literal('revoke-token'), which: text }),
  z.object({
    kind: z.literal('add-token'),
    id: text.regex(/^[0-9a-f]{12}$/),
    name: person,
    scopes: z.array(z.custom<Scope>((word) => typeof word === 'string' && isScope(word))),
    expiresAt: z.iso.datetime(),
    hash: text.regex(/^[0-9a-f]{64}$/),
    mandate: z.custom<Mandate>(isMandate).optional(),
  }),
]);

export interface Asker {
  name: string;
  /** Other people's tokens are none of their business. */
  onlyOwnTokens: boolean;
  consoleUrl: string;
}

export async function* answerTo(ledger: Ledger, question: Question, asker: Asker): AsyncGenerator<Rows[keyof Rows]> {
  const now = isoTime(Date.now());
  const tokens = async (after?: string): Promise<ListedToken[]> =>
    (await listTokens(ledger, after)).filter(({ name }) => !asker.onlyOwnTokens || name === asker.name);
  switch (question.kind) {
    case 'entries':
      return yield* await latestEntries(ledger, question, question.limit);
    case 'audit':
      return yield* readAudit(ledger);
    case 'verify':
      return yield await verifyLedger(ledger, question.key);
    case 'history':
      return yield* await readHistory(ledger, question);
    case 'waiting':
      return yield* await readWaiting(ledger, question.labels);
    case 'policy':
      return yield (await currentPolicy(ledger)).policy;
    case 'tokens':
      return yield* await tokens(now);
    case 'add-token':
      return yield {
        ...(await retryWhileBusy(() => enterToken(ledger, question, asker.name))),
        consoleUrl: asker.consoleUrl,
      };
    case 'revoke-token': {
      const { which } = question;
      const found = (await tokens()).filter(({ id, name }) => id === which || name === which);
      const message = `There is no token of the id or name "${oneLine(which, 16)}"${asker.onlyOwnTokens ? ' among your own' : ''}. See: yardmaster tokens list`;
      if (found.length === 0) throw new NotFoundError('token_not_found', message);
      for (const { id } of found) await retryWhileBusy(() => revokeToken(ledger, id, asker.name, now));
      return yield* found.map(({ id }) => id);
    }
  }
}

export async function enterToken(
  ledger: Ledger,
  { kind, hash, mandate, ...given }: Extract<Question, { kind: 'add-token' }>,
  by: string,
): Promise<TokenInfo> {
  const info = { ...given, signs: mandate !== undefined, createdAt: isoTime(Date.now()), revokedAt: null };
  await addToken(ledger, { info, hash, mandate }, by);
  return info;
}
