import { turnCounter } from '../../util/loops.js';
import type { Needs } from '../needs.js';
import type { SlotRequest } from '../slot-request.js';
import type { Hold, Lane, Queue } from './lanes.js';
import { indexOf } from './queue-index.js';
import { byRank, countWhile, insertInOrder, removeInOrder, type Waiting } from './rank.js';

/** With the rest of the state, this stays under the 512 KB at which Temporal warns about a payload. */
export const MAX_QUEUE_BYTES = 300_000;

export function emptyQueue(maxBytes = MAX_QUEUE_BYTES): Queue {
  return { lanes: [], bytes: 0, maxBytes };
}

export function laneIdOf(
  { requires, worktree, only = '', avoid = [], never = [], strategy, trial, tier, repo }: Needs,
  { key = '', home = '', spills }: Hold = {},
): string {
  const kind = `${requires.join()}|${worktree ? 'worktree' : ''}|${only}|${avoid.join()}|${never.join()}|${trial ?? ''}${tier ?? ''}${repo === undefined ? '' : `@${repo}`}`;
  return `${kind}|${strategy ?? ''}|${home}|${spills || ''}|${key}`;
}

export function sizeOf(request: SlotRequest): number {
  return JSON.stringify(request).length;
}

const bytesIn = ({ maxBytes }: Queue, request: SlotRequest): number => (maxBytes < Infinity ? sizeOf(request) : 0);

/** Takes a new request, unless it would then pass better ones that were cut. */
export function offer(queue: Queue, request: Waiting, hold: Hold): void {
  const cut = findLane(queue, laneIdOf(request.needs, hold))?.cut;
  if (!cut || request.rank <= cut.rank) enqueue(queue, request, hold);
}

export function enqueue(queue: Queue, request: Waiting, hold: Hold = {}): void {
  const index = indexOf(queue);
  const lane = laneFor(queue, request.needs, hold);
  insertInOrder(lane.tickets, request);
  index.add(lane, request);
  queue.bytes += bytesIn(queue, request);
  for (const countTurn = turnCounter(); queue.bytes > queue.maxBytes; countTurn()) cutWorst(queue);
}

export function laneFor(queue: Queue, needs: Needs, hold: Hold = {}): Lane {
  const id = laneIdOf(needs, hold);
  let lane = findLane(queue, id);
  if (!lane) queue.lanes.push((lane = { id, needs, hold, tickets: [], cut: null }));
  return lane;
}

/** Where a request like this one waits if no concurrency key holds it: with the last such of its batch and affinity. */
export function unkeyedLaneFor(queue: Queue, { needs, batchKey, affinity }: SlotRequest): Lane {
  const last = requestsOf(queue, (lane) => lane.hold.key === undefined && laneIdOf(lane.needs) === laneIdOf(needs))
    .filter((other) => other.batchKey === batchKey && other.affinity === affinity)
    .toSorted(byRank)
    .at(-1);
  return (last && findRequest(queue, last.task)?.lane) ?? laneFor(queue, needs);
}

/** From the longest lane, so that a flood of one kind of task cannot push out another kind. */
function cutWorst(queue: Queue): void {
  const lastRank = ({ tickets: requests }: Lane): number => requests.at(-1)?.rank ?? 0;
  const lane = queue.lanes.reduce((a, b) =>
    (b.tickets.length - a.tickets.length || lastRank(b) - lastRank(a)) > 0 ? b : a,
  );
  const worst = lane.tickets.at(-1);
  if (!worst) return;
  // A lane that loses its only request goes too, or the lanes would grow without bound. The regular sweep finds it.
  if (lane.tickets.length > 1) cutAt(lane, worst.rank);
  else lane.cut = null;
  dequeue(queue, worst.task);
}

/** Of two cuts, the earlier counts. */
export function cutAt(lane: Lane, rank: number): void {
  const earliest = Math.min(rank, lane.cut?.rank ?? rank);
  lane.cut = { rank: earliest, refillAt: Math.floor(countUpTo(lane, earliest) / 4) };
}

const countUpTo = ({ tickets: requests }: Lane, rank: number): number =>
  countWhile(requests, (request) => request.rank <= rank);

export function dequeue(queue: Queue, task: string): void {
  const found = findRequest(queue, task);
  if (!found) return;
  const { lane, request } = found;
  indexOf(queue).remove(lane, request);
  removeInOrder(lane.tickets, request);
  queue.bytes -= bytesIn(queue, request);
  if (lane.tickets.length === 0 && !lane.cut) queue.lanes.splice(queue.lanes.indexOf(lane), 1);
}

export function findLane({ lanes }: Queue, id: string): Lane | undefined {
  return lanes.find((lane) => lane.id === id);
}

export function findRequest(queue: Queue, task: string): { lane: Lane; request: Waiting } | undefined {
  return indexOf(queue).byTask.get(task);
}

export function requestsOf({ lanes }: Queue, inLane: (lane: Lane) => boolean = () => true): Waiting[] {
  return lanes.filter(inLane).flatMap((lane) => lane.tickets);
}

/** Takes requests out, and puts them back free of any hold. */
export function requeue(
  queue: Queue,
  requests: readonly Waiting[],
  rankFor = ({ rank }: Waiting): number => rank,
): void {
  for (const { task } of requests.toReversed()) dequeue(queue, task);
  for (const request of requests) enqueue(queue, { ...request, rank: rankFor(request) });
}

export function forgetCuts(queue: Queue): void {
  for (const lane of queue.lanes) lane.cut = null;
  queue.lanes = queue.lanes.filter(({ tickets: requests }) => requests.length > 0);
}

/** Whether a lane that was cut is about to run dry. */
export function needsRefill({ lanes }: Queue): boolean {
  return lanes.some((lane) => lane.cut && countUpTo(lane, lane.cut.rank) <= lane.cut.refillAt);
}
