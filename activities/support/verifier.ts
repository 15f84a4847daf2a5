/** Checks signatures against the policy in force. Every decision and order passes here, whichever way it came. */
import { activityInfo } from '@temporalio/activity';
import { authorise, type Ballot, weigh, type Weight } from '../../core/security/access.js';
import type { Statement } from '../../core/security/signature.js';
import { DAY } from '../../core/util/duration.js';
import type { Problem } from '../../core/util/errors.js';
import type { Ledger } from '../../ledger/database.js';
import { claimNonce } from '../../ledger/tables/nonces.js';
import { accessOf } from '../../ledger/tables/tokens.js';

export interface Verifier {
  verifyDecision(ballot: Ballot): Promise<Weight | Problem>;
  verifyOrder(order: {
    statement: Extract<Statement, { action: 'order' | 'tell' | 'ask' }>;
    signature: unknown;
    by: string;
  }): Promise<{ by: string; verified: boolean } | Problem>;
}

export function createVerifier(ledger: Ledger): Verifier {
  return {
    verifyDecision: async (ballot) => weigh(await accessOf(ledger), ledger.pool, ballot),

    async verifyOrder({ statement, signature, by: claimed }) {
      const access = await accessOf(ledger);
      if (!access) return { by: claimed, verified: false };
      const by = authorise(access, ledger.pool, statement, signature);
      if (typeof by !== 'string') return by;
      const { at = '', nonce } = statement.stamp ?? {};
      const { workflowExecution, activityId } = activityInfo();
      const isFresh = Math.abs(Date.now() - Date.parse(at)) < DAY && typeof nonce === 'string';
      if (isFresh && (await claimNonce(ledger, nonce, `${workflowExecution?.runId}/${activityId}`)))
        return { by, verified: true };
      return {
        code: 'order_used',
        message: 'That order has been carried out before, or is over a day old. Give it again.',
      };
    },
  };
}
