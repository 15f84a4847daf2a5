import { z } from 'zod';
import { timelineOf } from '../../core/analysis/report/timeline.js';
import { needsAgent, ORDER_ACTIONS } from '../../core/protocol/messages.js';
import { duration, name, object } from '../../core/schemas/common.js';
import { isoTime, toMs } from '../../core/util/duration.js';
import { InputError } from '../../core/util/errors.js';
import { readHistory } from '../../ledger/tables/history.js';
import { type Route, route } from './route.js';
import { accepted, fleet, time } from './shapes.js';

const TIMELINE_TASKS = 300;

const span = z.object({ task: z.string(), outcome: z.string(), startedAt: time, endedAt: time, row: z.number() });

export const fleetRoutes: Route[] = [
  route({
    name: 'showFleet',
    at: 'GET /fleet',
    scope: 'read',
    summary: 'The machines, the agents, their slots, breakers and rests, and the queue',
    output: fleet,
    serve: ({ yard }) => yard.fleet(),
  }),
  route({
    name: 'showTimeline',
    at: 'GET /fleet/timeline',
    scope: 'read',
    summary: `The attempts of each agent, from the latest ${TIMELINE_TASKS} tasks`,
    input: object({ since: duration.default('12h') }),
    output: z.object({
      now: time,
      agents: z.array(z.object({ agent: z.string(), rows: z.number(), spans: z.array(span) })),
    }),
    serve: async ({ ledger }, { since }) => {
      const tasks = await readHistory(ledger, { since: isoTime(Date.now() - toMs(since)), limit: TIMELINE_TASKS });
      const now = isoTime(Date.now());
      return { now, agents: timelineOf(tasks, now) };
    },
  }),
  route({
    name: 'orderFleet',
    at: 'POST /fleet/orders',
    scope: 'operate',
    summary: "Pause or resume the pool, drain or resume an agent or a machine, end an agent's rest, or rebuild",
    input: object({ action: z.enum(ORDER_ACTIONS), agent: name.optional(), machine: z.string().max(300).optional() }),
    output: accepted,
    serve: async ({ yard }, { action, agent, machine }) => {
      if (machine !== undefined) {
        if (agent !== undefined || (action !== 'drain' && action !== 'resume'))
          throw new InputError('invalid_request', 'machine: only drain and resume take one, in place of an agent.');
        await yard[`${action}Machine`](machine);
        return { accepted: true as const };
      }
      if (needsAgent(action) ? agent === undefined : agent !== undefined && action !== 'resume')
        throw new InputError(
          'invalid_request',
          'agent: drain and end-rest need one, resume may have one, and the others take none.',
        );
      await (needsAgent(action) ? yard[action === 'drain' ? 'drain' : 'endRest'](agent ?? '') : yard[action](agent));
      return { accepted: true as const };
    },
  }),
];
