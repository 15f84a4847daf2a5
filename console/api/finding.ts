import { z } from 'zod';
import { object } from '../../core/schemas/common.js';
import { TASK_STATUSES } from '../../core/task/states.js';
import { isoTime } from '../../core/util/duration.js';
import { overviewOf } from '../tasks/overview.js';
import { search } from '../tasks/search.js';
import { paging, type Route, route, wholeNumber, whose } from './route.js';
import { spend, taskSummary } from './shapes.js';

const [count, ids] = [z.number(), z.array(z.string())];
const group = z.object({ total: count, tasks: z.array(taskSummary) });

export const findingRoutes: Route[] = [
  route({
    name: 'searchTasks',
    at: 'GET /search',
    scope: 'read',
    summary: 'Find tasks by words in their id, title, labels or prompt, with totals',
    input: object({
      q: z.string().max(500).default('').describe('A task has to have every word, and every "phrase in quotes".'),
      status: z.enum(TASK_STATUSES).optional(),
      ...whose,
      offset: wholeNumber(0, 1e6).default(0),
      limit: paging.limit,
    }),
    output: z.object({
      tasks: z.array(taskSummary),
      total: count,
      totals: z.partialRecord(z.enum(TASK_STATUSES), count).describe('By state, whatever `status` is.'),
      submitters: ids.describe('Those of all tasks, whatever the query is.'),
      repos: ids,
    }),
    serve: async ({ index }, query) => search(await index.all(), query),
  }),
  route({
    name: 'showOverview',
    at: 'GET /overview',
    scope: 'read',
    summary: 'What has landed, failed and been spent since a time, and what waits now',
    input: object({ since: z.iso.datetime({ offset: true }) }),
    output: z.object({
      landed: group,
      waiting: group,
      failed: group,
      dropped: group,
      underWay: count,
      spend,
      attempts: count,
      unpriced: count.describe('Attempts that reported no dollars.'),
    }),
    serve: async ({ index }, { since }) => overviewOf(await index.all(), isoTime(Date.parse(since))),
  }),
  route({
    name: 'relateGates',
    at: 'GET /gates/relations',
    scope: 'read',
    summary: 'Which waiting results conflict, and which depend on each other',
    output: z.object({
      dependencies: z.array(z.object({ task: z.string(), after: ids })),
      conflicts: z.array(z.object({ tasks: ids, paths: z.array(z.string()) })),
      unchecked: count.describe('Pairs that are still to be merged. Ask again for more.'),
      failed: count.describe('Pairs that could not be merged, and are tried again later.'),
      leftOut: count.describe('Results beyond the 200 of one repository that are compared.'),
    }),
    serve: async ({ index, relations }) => relations.find(await index.all()),
  }),
];
