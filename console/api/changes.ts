/** The policy and traffic. Both are altered only by a change, whose gate the routes for decisions answer. */
import { z } from 'zod';
import type { PolicyVersion } from '../../client/index.js';
import { policyWish, reason, trafficWish } from '../../core/schemas/change.js';
import { object } from '../../core/schemas/common.js';
import { cursor, numberIn, paging, type Route, route, wholeNumber } from './route.js';
import { changeId, time, trafficStatus } from './shapes.js';

const why = { reason: reason.optional() };
const versioned = { version: z.number(), policy: z.unknown().describe('The governed keys of yardmaster.yaml.') };

export const changeRoutes: Route[] = [
  route({
    name: 'showPolicy',
    at: 'GET /policy',
    scope: 'read',
    summary: 'The policy in force, and one that is on trial',
    output: z.object({ ...versioned, trial: z.object({ ...versioned, share: z.number() }).optional() }),
    serve: ({ yard }) => yard.policy(),
  }),
  route({
    name: 'listPolicies',
    at: 'GET /policy/versions',
    scope: 'read',
    summary: 'Its versions, the newest first',
    input: object({ ...paging, limit: wholeNumber(1, 100).default(10) }),
    output: z.object({
      versions: z.array(z.object({ ...versioned, at: time, author: z.string(), reason: z.string() })),
      cursor,
    }),
    serve: async ({ yard }, { limit, cursor: given }) => {
      const versions: PolicyVersion[] = [];
      for await (const version of yard.policies.history(numberIn(given))) if (versions.push(version) === limit) break;
      const oldest = versions.at(-1)?.version ?? 1;
      return { versions, cursor: oldest > 1 ? String(oldest) : null };
    },
  }),
  route({
    name: 'proposePolicy',
    at: 'POST /policy/changes',
    scope: 'operate',
    summary: 'Propose a whole policy as the next version',
    input: object({
      ...policyWish,
      ...why,
      replaces: z.int().optional().describe('Refuse it unless this version is still in force.'),
    }),
    output: changeId,
    serve: async ({ yard }, { policy, ...options }) => ({
      id: (await yard.policies.propose(policy, options)).change?.id ?? null,
    }),
  }),
  route({
    name: 'rollBackPolicy',
    at: 'POST /policy/rollback',
    scope: 'operate',
    summary: 'Undo the change that is under way, or else propose an earlier version again',
    input: object({ to: z.int().min(1).optional(), ...why }),
    output: changeId,
    serve: async ({ yard }, options) => ({ id: (await yard.policies.rollback(options)).change?.id ?? null }),
  }),
  route({
    name: 'listTraffic',
    at: 'GET /traffic',
    scope: 'read',
    summary: 'The names of the traffic targets',
    output: z.object({ targets: z.array(z.string()) }),
    serve: async ({ yard }) => ({ targets: Object.keys((await yard.policy()).policy.traffic) }),
  }),
  route({
    name: 'showTraffic',
    at: 'GET /traffic/{name}',
    scope: 'read',
    summary: 'Intended and measured shares, with the latest samples',
    output: trafficStatus,
    serve: ({ yard, subject }) => yard.traffic.status(subject),
  }),
  route({
    name: 'proposeTraffic',
    at: 'POST /traffic/{name}/changes',
    scope: 'operate',
    summary: 'Propose weights, or backends to add or remove',
    input: object({ ...trafficWish, ...why }),
    output: changeId,
    serve: async ({ yard, subject }, options) => ({ id: (await yard.traffic.propose(subject, options)).id }),
  }),
  route({
    name: 'rollBackTraffic',
    at: 'POST /traffic/{name}/rollback',
    scope: 'operate',
    summary: 'Undo the change that is under way, or else go back to the last stable weights',
    input: object(why),
    output: changeId,
    serve: async ({ yard, subject }, options) => ({ id: (await yard.traffic.rollback(subject, options)).change.id }),
  }),
];
