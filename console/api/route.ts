/** One description of a route serves to guard it, to check its input and to document it. */
import { z } from 'zod';
import type { Session } from '../../client/connection/session.js';
import type { Yard } from '../../client/index.js';
import { describeFault, parseWith } from '../../core/schemas/common.js';
import type { Scope } from '../../core/security/scopes.js';
import { InputError } from '../../core/util/errors.js';
import type { Ledger } from '../../ledger/database.js';
import type { RelationFinder } from '../tasks/relations.js';
import type { TaskIndex } from '../tasks/task-index.js';
import type { Bearer } from '../tokens.js';

export interface Caller {
  /** Acts in the bearer's name, and signs with the bearer's key. */
  yard: Yard;
  session: Session;
  bearer: Bearer;
  ledger: Ledger;
  index: TaskIndex;
  relations: RelationFinder;
  /** What stands for `{name}` in the path, or for `{id}`. */
  subject: string;
}

interface Description<Input, Output> {
  name: string;
  at: `${'GET' | 'POST'} /${string}`;
  /** Null if any token will do. */
  scope: Scope | null;
  summary: string;
  /** Of the body; 1 by default. */
  maxMegabytes?: number;
  /** The query of a `GET`, and the body of a `POST`. */
  input?: z.ZodType<Input>;
  output: z.ZodType<Output>;
  serve: (caller: Caller, input: Input) => Promise<NoInfer<Output>>;
}

export type Route = Required<Description<unknown, object>> & { method: 'get' | 'post'; path: string };

const NOTHING: z.ZodType = z.strictObject({}, 'this route takes nothing');

export function route<Input, Output extends object>(description: Description<Input, Output>): Route {
  const { at, input = NOTHING as z.ZodType<Input> } = description;
  const serve: Route['serve'] = (caller, given) => {
    const { value, faults } = parseWith(input, given);
    if (faults) throw new InputError('invalid_request', faults.slice(0, 50).map(describeFault).join('\n'));
    return description.serve(caller, value);
  };
  return {
    maxMegabytes: 1,
    ...description,
    input,
    serve,
    method: at.startsWith('GET') ? 'get' : 'post',
    path: at.replace(/^\w+ /, ''),
  };
}

export const wholeNumber = (min: number, max: number): z.ZodType<number> => z.coerce.number().int().min(min).max(max);
export const flag: z.ZodType<boolean> = z.stringbool().default(false);
export const paging: { limit: z.ZodType<number>; cursor: z.ZodType<string | undefined> } = {
  limit: wholeNumber(1, 1000).default(100),
  cursor: z.string().min(1).max(4000).optional().describe('From the page before.'),
};
export const whose: Record<'submitter' | 'repo', z.ZodType<string | undefined>> = {
  submitter: z.string().max(200).optional(),
  repo: z.string().max(200).optional(),
};
export const cursor: z.ZodType<string | null> = z
  .string()
  .nullable()
  .describe('Pass it back for the next page. Null on the last.');

/** For a cursor that is a position or a version. */
export function numberIn(given: string | undefined): number | undefined {
  if (given === undefined || /^[1-9]\d{0,8}$/.test(given)) return given === undefined ? undefined : Number(given);
  throw new InputError('invalid_cursor', 'cursor: must be one that an earlier page gave.');
}
