import { z } from 'zod';
import type { Duration } from '../duration.js';
import { duration, object, text } from './common.js';
import { share } from './governance.js';
import { type Policy, policySchema } from './policy.js';

interface Common {
  reason: string;
  by: string;
}

export interface PolicyProposal extends Common {
  target: 'policy';
  policy: Policy;
  /** The version that the proposer compared with. If another has come since, the proposal is refused. */
  replaces: number;
  /** In place of those under `changes.trial`. */
  share?: number;
  watch?: Duration;
}

/** The argument of the `change` workflow, without its signature. */
export type Proposal = PolicyProposal;

const common = { reason: text.max(2000), by: z.string().min(1).max(200) };

export const proposalSchema: z.ZodType<Proposal> = z.discriminatedUnion('target', [
  object({
    target: z.literal('policy'),
    ...common,
    policy: policySchema,
    replaces: z.int(),
    share: share.optional(),
    watch: duration.optional(),
  }),
]);
