import { toMs } from '../duration.js';
import type { Policy } from '../schemas/policy.js';
import { type Needs, PRIORITIES, type Ticket } from '../ticket.js';

/**
 * Waiting tickets, in one lane for each set of needs. Only the head of a lane is ever considered, so a decision costs
 * the same however long the lanes are, and a task that cannot start is never in the way of one that can.
 */
export interface Queue {
  lanes: Lane[];
  /** The size of the tickets as JSON. */
  bytes: number;
}

export interface Lane {
  key: string;
  needs: Needs;
  /** Best rank first. */
  tickets: Ticket[];
  /** Tickets from this rank on did not fit. Their tasks still hold them, and a sweep calls them back. */
  cutAtRank: number | null;
}

type Routing = Policy['routing'];

/** With the rest of the state, this stays under the 512 KB at which Temporal warns about a payload. */
export const MAX_QUEUE_BYTES = 300_000;

export function emptyQueue(): Queue {
  return { lanes: [], bytes: 0 };
}

/**
 * Lower goes first. Climbing one tier for each `ageing` waited is the same as having arrived that much earlier for each
 * tier, so a rank never changes and nothing is sorted again as time passes.
 */
export function rankOf(ticket: Ticket, { order, ageing }: Routing): number {
  return order === 'fifo' ? ticket.sinceMs : ticket.sinceMs + PRIORITIES.indexOf(ticket.priority) * toMs(ageing);
}

export function laneKeyOf({ requires, worktree, only, avoid = [] }: Needs): string {
  return [requires.join(), worktree ? 'worktree' : '', only ?? '', avoid.join()].join('|');
}

export function sizeOf(ticket: Ticket): number {
  return JSON.stringify(ticket).length;
}

export function laneFor(queue: Queue, needs: Needs): Lane {
  const key = laneKeyOf(needs);
  let lane = queue.lanes.find((candidate) => candidate.key === key);
  if (!lane) queue.lanes.push((lane = { key, needs, tickets: [], cutAtRank: null }));
  return lane;
}

export function enqueue(queue: Queue, ticket: Ticket, routing: Routing): void {
  const lane = laneFor(queue, ticket.needs);
  const rank = rankOf(ticket, routing);
  // Taking it now would let it pass better tickets that were cut.
  if (lane.cutAtRank !== null && rank > lane.cutAtRank) return;

  let [low, high] = [0, lane.tickets.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const other = lane.tickets[middle];
    if (other && rankOf(other, routing) <= rank) low = middle + 1;
    else high = middle;
  }
  lane.tickets.splice(low, 0, ticket);
  queue.bytes += sizeOf(ticket);
  while (queue.bytes > MAX_QUEUE_BYTES) cutWorst(queue, routing);
}

/** From the longest lane, so that a flood of one kind of task cannot push out another kind. */
function cutWorst(queue: Queue, routing: Routing): void {
  const lane = queue.lanes.reduce((a, b) => (b.tickets.length > a.tickets.length ? b : a));
  const worst = lane.tickets.at(-1);
  if (!worst) return;
  // A lane that loses its only ticket goes too, or the lanes would grow without bound. The regular sweep finds it.
  lane.cutAtRank = lane.tickets.length > 1 ? rankOf(worst, routing) : null;
  takeAt(queue, lane, lane.tickets.length - 1);
}

export function takeAt(queue: Queue, lane: Lane, index: number): void {
  for (const ticket of lane.tickets.splice(index, 1)) queue.bytes -= sizeOf(ticket);
  if (lane.tickets.length === 0 && lane.cutAtRank === null) queue.lanes.splice(queue.lanes.indexOf(lane), 1);
}

export function findTicket(queue: Queue, task: string): { lane: Lane; index: number; ticket: Ticket } | undefined {
  for (const lane of queue.lanes) {
    const index = lane.tickets.findIndex((ticket) => ticket.task === task);
    const ticket = lane.tickets[index];
    if (ticket) return { lane, index, ticket };
  }
  return undefined;
}

/** Forgets what was cut and ranks the rest again. A sweep has to follow. */
export function requeue(queue: Queue, routing: Routing): Queue {
  const fresh = emptyQueue();
  for (const ticket of queue.lanes.flatMap((lane) => lane.tickets)) enqueue(fresh, ticket, routing);
  return fresh;
}

/** Whether a lane that was cut is about to run dry. */
export function needsRefill(queue: Queue): boolean {
  return queue.lanes.some(({ tickets, cutAtRank }) => {
    const fairShare = MAX_QUEUE_BYTES / queue.lanes.length;
    return cutAtRank !== null && (!tickets[0] || tickets.length * sizeOf(tickets[0]) < fairShare / 4);
  });
}
