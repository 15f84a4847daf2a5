import { randomUUID } from 'node:crypto';
import { TimeoutFailure, WorkflowFailedError } from '@temporalio/client';
import { type Lookup, type LookupAnswers, UNLISTED } from '../../core/protocol/lookup.js';
import { controlQueue } from '../../core/protocol/names.js';
import { rootMessageOf, UnreachableError, YardError } from '../../core/util/errors.js';
import { type Session, WORKER_TIMEOUT_MS } from './session.js';

type Answer<Request extends Lookup> = LookupAnswers[Request['kind']];

/** Asks the worker that has it, on whichever machine that is. */
export async function lookUp<Request extends Lookup>(session: Session, request: Request): Promise<Answer<Request>> {
  const handle = await session.client.workflow.start<(request: Lookup) => Promise<Answer<Request>>>('lookup', {
    args: [request],
    workflowId: `${session.pool}/lookup/${randomUUID()}`,
    taskQueue: controlQueue(session.pool),
    workflowExecutionTimeout:
      request.kind === 'ledger'
        ? '15m'
        : (['task', 'policies', 'remotes'].includes(request.kind) ? 1 : 3) * WORKER_TIMEOUT_MS,
    typedSearchAttributes: UNLISTED,
    staticSummary: `Fetch a ${request.kind}`,
  });
  try {
    return await handle.result();
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    if (error.cause instanceof TimeoutFailure) throw session.noWorker();
    if (!(error.cause?.cause instanceof TimeoutFailure)) throw new YardError('lookup_failed', rootMessageOf(error));
    throw new UnreachableError(
      'no_agent_worker',
      `The ${request.kind} is kept by an agent worker, and that worker does not answer.`,
    );
  }
}
