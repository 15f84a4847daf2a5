/** Asks the ledger from a machine that does not have it, through the control worker. */
import { sha256 } from '../../core/review/digest.js';
import { RefusedError, UnreachableError } from '../../core/util/errors.js';
import { lookUp } from './lookup.js';
import { type Session, stamp } from './session.js';

/** Only the control worker that began an answer has the rest of it. */
const TRIES_FOR_A_PAGE = 30;

export async function* askThroughWorker(session: Session, question: object): AsyncGenerator {
  const statement = { action: 'ask', content: sha256(question), stamp: stamp() } as const;
  const asking = {
    question,
    by: session.user,
    stamp: statement.stamp,
    signature: session.sign(statement),
    proof: session.cipher.seal(sha256(statement)),
  };
  // So that a missing worker is reported at once, and the answer itself may take long.
  await session.guard(lookUp(session, { kind: 'task', task: '' }));
  let page = await session.guard(lookUp(session, { kind: 'ledger', asking }));
  while (page && 'rows' in page) {
    yield* page.rows;
    const { cursor } = page;
    if (cursor === null) return;
    page = null;
    for (let tries = 0; !page && tries < TRIES_FOR_A_PAGE; tries++)
      page = await session.guard(lookUp(session, { kind: 'ledger', cursor }));
  }
  if (page) throw new RefusedError(page.code, page.message);
  throw new UnreachableError('no_worker', 'The control worker stopped in the middle of its answer. Ask again.');
}
