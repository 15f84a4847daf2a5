import { z } from 'zod';
import type { Duration } from '../util/duration.js';
import { duration, name, object, type ShapeOf, text } from './common.js';
import { share } from './governance.js';
import { type Policy, policySchema } from './policy.js';
import { type Backend, backendShape, stepSize, weight } from './traffic.js';

interface Common {
  reason: string;
  by: string;
}

export interface PolicyProposal extends Common {
  target: 'policy';
  policy: Policy;
  /** The version that the proposer compared with. If another has come since, the proposal is refused. */
  replaces: number;
  /** Names the file that it comes from. */
  source?: string;
  /** In place of those under `changes.trial`. */
  share?: number;
  watch?: Duration;
}

export interface TrafficProposal extends Common {
  target: 'traffic';
  name: string;
  weights: Record<string, number>;
  add: Record<string, Omit<Backend, 'weight'>>;
  remove: string[];
  /** To the stable state before the present one, in place of the three above. */
  rollback?: boolean;
  /** In place of the target's own. */
  step?: number;
  watch?: Duration;
}

/** The argument of the `change` workflow, without its signature. */
export type Proposal = PolicyProposal | TrafficProposal;

export const reason: z.ZodString = text.max(2000);

/** What a proposer chooses, beside the reason. */
export const policyWish: ShapeOf<Pick<PolicyProposal, 'policy' | 'share' | 'watch'>> = {
  policy: policySchema,
  share: share.optional(),
  watch: duration.optional(),
};

export const trafficWish: ShapeOf<Pick<TrafficProposal, 'weights' | 'add' | 'remove' | 'step' | 'watch'>> = {
  weights: z.record(name, weight).default({}),
  add: z.record(name, object(backendShape)).default({}),
  remove: z.array(name).default([]),
  step: stepSize.optional(),
  watch: duration.optional(),
};

const common = { reason, by: z.string().min(1).max(200) };

export const proposalSchema: z.ZodType<Proposal> = z.discriminatedUnion('target', [
  object({
    target: z.literal('policy'),
    ...common,
    ...policyWish,
    replaces: z.int(),
    source: z.string().max(64).optional(),
  }),
  object({ target: z.literal('traffic'), ...common, ...trafficWish, name, rollback: z.boolean().optional() }),
]);
