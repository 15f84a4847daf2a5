import type { Policy } from '../schemas/policy.js';
import type { Claim } from '../ticket.js';
import type { TaskMemo } from '../view.js';
import { emptyQueue, enqueue, rankOf } from './queue.js';
import { MAX_GATES, type Survey } from './reducer.js';

/** An open task's own word, and the run that it was read from. */
export interface Sighting extends TaskMemo {
  run: string;
}

/** Boils any number of tasks down to what the orchestrator can carry: all leases, and the best tickets of each lane. */
export function surveyOf(sightings: readonly Sighting[], routing: Policy['routing'], exact: boolean): Survey {
  const held: Claim[] = sightings.flatMap(({ claim }) => (claim?.agent === undefined ? [] : [claim]));
  // After a reset, the memo still names the run before it.
  const waiting = sightings.flatMap(({ claim, run }) =>
    claim && claim.agent === undefined ? [{ ...claim.ticket, run }] : [],
  );
  const queue = emptyQueue();
  for (const ticket of waiting.toSorted((a, b) => rankOf(a, routing) - rankOf(b, routing)))
    enqueue(queue, ticket, routing);

  const gates = sightings.flatMap(({ summary: { id, title, gate } }) => (gate ? [{ ...gate, task: id, title }] : []));
  return {
    exact,
    claims: [...held, ...queue.lanes.flatMap(({ tickets }) => tickets.map((ticket) => ({ ticket })))],
    cuts: queue.lanes.flatMap(({ needs, cutAtRank }) => (cutAtRank === null ? [] : [{ needs, rank: cutAtRank }])),
    gates: gates.toSorted((a, b) => Date.parse(a.openedAt) - Date.parse(b.openedAt)).slice(0, MAX_GATES),
  };
}
