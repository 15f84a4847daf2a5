import type { Needs, Ticket } from '../ticket.js';
import { indexOf } from './queue-index.js';
import { byRank, countWhile, insertInOrder, removeInOrder, type Waiting } from './rank.js';

/**
 * Waiting tickets, in lanes. All tickets of a lane wait for the same thing, so only its head is ever considered: a
 * decision costs the same however long the lanes are, and a task that cannot start is never in the way of one that can.
 */
export interface Queue {
  lanes: Lane[];
  /** The size of the tickets as JSON. It is not kept for a queue without a bound. */
  bytes: number;
  maxBytes: number;
}

/** What a ticket was found to wait for beyond a free agent: room under a concurrency key, or one particular agent. */
export interface Hold {
  key?: string;
  home?: string;
  /** The wait for `home` ends after `routing.spillAfter`. */
  spills?: boolean;
}

export interface Lane {
  id: string;
  needs: Needs;
  hold: Hold;
  /** Best rank first. */
  tickets: Waiting[];
  cut: Cut | null;
}

/** Tickets from this rank on did not all fit. Their tasks still hold them, and a sweep calls them back. */
export interface Cut {
  rank: number;
  /** That sweep is due when only this many are left ahead of the cut. */
  refillAt: number;
}

/** With the rest of the state, this stays under the 512 KB at which Temporal warns about a payload. */
export const MAX_QUEUE_BYTES = 300_000;

export function emptyQueue(maxBytes = MAX_QUEUE_BYTES): Queue {
  return { lanes: [], bytes: 0, maxBytes };
}

export function laneIdOf(
  { requires, worktree, only = '', avoid = [], never = [], strategy, trial }: Needs,
  { key = '', home = '', spills }: Hold = {},
): string {
  const kind = `${requires.join()}|${worktree ? 'worktree' : ''}|${only}|${avoid.join()}|${never.join()}|${trial ?? ''}`;
  return `${kind}|${strategy ?? ''}|${home}|${spills || ''}|${key}`;
}

export function sizeOf(ticket: Ticket): number {
  return JSON.stringify(ticket).length;
}

const bytesIn = ({ maxBytes }: Queue, ticket: Ticket): number => (maxBytes < Infinity ? sizeOf(ticket) : 0);

/** Takes a new ticket, unless it would then pass better ones that were cut. */
export function offer(queue: Queue, ticket: Waiting, hold: Hold): void {
  const cut = findLane(queue, laneIdOf(ticket.needs, hold))?.cut;
  if (!cut || ticket.rank <= cut.rank) enqueue(queue, ticket, hold);
}

export function enqueue(queue: Queue, ticket: Waiting, hold: Hold = {}): void {
  const index = indexOf(queue);
  const lane = laneFor(queue, ticket.needs, hold);
  insertInOrder(lane.tickets, ticket);
  index.add(lane, ticket);
  queue.bytes += bytesIn(queue, ticket);
  while (queue.bytes > queue.maxBytes) cutWorst(queue);
}

export function laneFor(queue: Queue, needs: Needs, hold: Hold = {}): Lane {
  const id = laneIdOf(needs, hold);
  let lane = findLane(queue, id);
  if (!lane) queue.lanes.push((lane = { id, needs, hold, tickets: [], cut: null }));
  return lane;
}

/** Where a ticket like this one waits if no concurrency key holds it: with the last such of its batch and affinity. */
export function unkeyedLaneFor(queue: Queue, { needs, batchKey, affinity }: Ticket): Lane {
  const last = ticketsOf(queue, (lane) => lane.hold.key === undefined && laneIdOf(lane.needs) === laneIdOf(needs))
    .filter((other) => other.batchKey === batchKey && other.affinity === affinity)
    .toSorted(byRank)
    .at(-1);
  return (last && findTicket(queue, last.task)?.lane) ?? laneFor(queue, needs);
}

/** From the longest lane, so that a flood of one kind of task cannot push out another kind. */
function cutWorst(queue: Queue): void {
  const lastRank = ({ tickets }: Lane): number => tickets.at(-1)?.rank ?? 0;
  const lane = queue.lanes.reduce((a, b) =>
    (b.tickets.length - a.tickets.length || lastRank(b) - lastRank(a)) > 0 ? b : a,
  );
  const worst = lane.tickets.at(-1);
  if (!worst) return;
  // A lane that loses its only ticket goes too, or the lanes would grow without bound. The regular sweep finds it.
  if (lane.tickets.length > 1) cutAt(lane, worst.rank);
  else lane.cut = null;
  dequeue(queue, worst.task);
}

/** Of two cuts, the earlier counts. */
export function cutAt(lane: Lane, rank: number): void {
  const earliest = Math.min(rank, lane.cut?.rank ?? rank);
  lane.cut = { rank: earliest, refillAt: Math.floor(countUpTo(lane, earliest) / 4) };
}

const countUpTo = ({ tickets }: Lane, rank: number): number => countWhile(tickets, (ticket) => ticket.rank <= rank);

export function dequeue(queue: Queue, task: string): void {
  const found = findTicket(queue, task);
  if (!found) return;
  const { lane, ticket } = found;
  indexOf(queue).remove(lane, ticket);
  removeInOrder(lane.tickets, ticket);
  queue.bytes -= bytesIn(queue, ticket);
  if (lane.tickets.length === 0 && !lane.cut) queue.lanes.splice(queue.lanes.indexOf(lane), 1);
}

export function findLane({ lanes }: Queue, id: string): Lane | undefined {
  return lanes.find((lane) => lane.id === id);
}

export function findTicket(queue: Queue, task: string): { lane: Lane; ticket: Waiting } | undefined {
  return indexOf(queue).byTask.get(task);
}

export function ticketsOf({ lanes }: Queue, inLane: (lane: Lane) => boolean = () => true): Waiting[] {
  return lanes.filter(inLane).flatMap((lane) => lane.tickets);
}

/** Takes tickets out, and puts them back free of any hold. */
export function requeue(
  queue: Queue,
  tickets: readonly Waiting[],
  rankFor = ({ rank }: Waiting): number => rank,
): void {
  for (const { task } of tickets.toReversed()) dequeue(queue, task);
  for (const ticket of tickets) enqueue(queue, { ...ticket, rank: rankFor(ticket) });
}

export function forgetCuts(queue: Queue): void {
  for (const lane of queue.lanes) lane.cut = null;
  queue.lanes = queue.lanes.filter(({ tickets }) => tickets.length > 0);
}

/** Whether a lane that was cut is about to run dry. */
export function needsRefill({ lanes }: Queue): boolean {
  return lanes.some((lane) => lane.cut && countUpTo(lane, lane.cut.rank) <= lane.cut.refillAt);
}
