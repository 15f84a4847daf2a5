/** The policy's sections on who may decide, and on how the policy itself may change. */
import { z } from 'zod';
import { type AccessRole, PUBLIC_KEY, ROLES } from '../security/signature.js';
import type { Duration } from '../util/duration.js';
import { duration, durationOfAtLeast, object, startWindow } from './common.js';

export interface Access {
  people: Record<string, { key: string; roles: AccessRole[] }>;
  /** How many people have to approve. */
  approvers: number;
  notSubmitter: boolean;
  /** It only grows: a later policy keeps these, whether or not it lists them. */
  revoked: string[];
}

export interface GateRules {
  remind?: Duration;
  expire?: Duration;
}

export interface ChangeRules {
  /** The most keys of the policy, and the most percentage points of traffic, that may change without a person. */
  autoApprove: { keys: number; points: number; hours?: string };
  perHour: number;
  /** How a new policy is tried. With `watch: 0s` it is not. */
  trial: { share: number; watch: Duration; minTasks: number; tolerance: number; deadline: Duration };
}

const publicKey = z.string().regex(PUBLIC_KEY, 'must be a public key, as yardmaster keys new prints it');
export const person: z.ZodString = z
  .string()
  .regex(/^[\w][\w.@-]{0,63}$/, 'a name is up to 64 letters, digits or _ . @ -');

export const access: z.ZodType<Access> = object({
  people: z.record(person, object({ key: publicKey, roles: z.array(z.enum(ROLES)).min(1) })),
  approvers: z.int().min(1).max(5).default(1),
  notSubmitter: z.boolean().default(false),
  revoked: z.array(publicKey).default([]),
}).superRefine(({ people, approvers, notSubmitter, revoked }, context) => {
  const fault = (message: string): void => context.addIssue({ code: 'custom', path: ['people'], message });
  const all = Object.values(people);
  if (new Set(all.map(({ key }) => key)).size < all.length) fault('two people have the same key; each needs their own');
  const having = (...roles: AccessRole[]): number =>
    all.filter(({ key, roles: own }) => !revoked.includes(key) && own.some((role) => roles.includes(role))).length;
  if (having('admin') < approvers || (notSubmitter && having('admin', 'operator') <= approvers)) {
    const more = notSubmitter ? ', and one more admin or an operator to propose' : '';
    fault(
      `nobody could change the policy again; it needs ${approvers} with the role admin and a key that is not revoked${more}. Add a person first`,
    );
  }
});

export const gateRules: z.ZodType<GateRules> = object({
  remind: durationOfAtLeast('1s').optional(),
  expire: durationOfAtLeast('1s').optional(),
}).prefault({});

export const share: z.ZodType<number> = z.int().min(1).max(100);

export const changeRules: z.ZodType<ChangeRules> = object({
  autoApprove: object({
    keys: z.int().min(0).default(10),
    points: z.number().min(0).max(100).default(0),
    hours: startWindow.optional(),
  }).prefault({}),
  perHour: z.int().min(1).default(30),
  trial: object({
    share: share.default(100),
    watch: duration.default('0s'),
    minTasks: z.int().min(1).max(500).default(10),
    tolerance: z.number().min(0).max(1).default(0.2),
    deadline: durationOfAtLeast('1s').default('24h'),
  }).prefault({}),
}).prefault({});
