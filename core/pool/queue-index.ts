import { derived } from '../collections.js';
import type { Lane, Queue } from './queue.js';
import { goesBefore, insertInOrder, removeInOrder, type Waiting } from './rank.js';

const askedBefore = (a: Waiting, b: Waiting): boolean =>
  a.serial === b.serial ? goesBefore(a, b) : a.serial < b.serial;

const spillKeyOf = ({ batchKey, affinity }: Waiting): string | undefined => batchKey ?? affinity;

/** Other ways to the tickets than by their lanes, so that no decision has to go through them all. */
class QueueIndex {
  readonly byTask = new Map<string, { lane: Lane; ticket: Waiting }>();
  /** The lists in these maps are in order of rank, and never empty. */
  readonly byBatch = new Map<string, Waiting[]>();
  readonly critical = new Map<Lane, Waiting[]>();
  /** Those that wait a while for one agent. */
  private readonly spillingByKey = new Map<string, Waiting[]>();
  /** The same, in the order in which their waits end. */
  readonly spilling: Waiting[] = [];

  add(lane: Lane, ticket: Waiting): void {
    this.byTask.set(ticket.task, { lane, ticket });
    this.update(lane, ticket, insertInOrder);
  }

  remove(lane: Lane, ticket: Waiting): void {
    this.byTask.delete(ticket.task);
    this.update(lane, ticket, removeInOrder);
  }

  spillingWithKeyOf(ticket: Waiting): readonly Waiting[] {
    return this.spillingByKey.get(spillKeyOf(ticket) ?? '') ?? [];
  }

  private update(lane: Lane, ticket: Waiting, change: typeof insertInOrder): void {
    const changeUnder = <Key>(lists: Map<Key, Waiting[]>, key: Key | undefined): void => {
      if (key === undefined) return;
      const list = lists.get(key) ?? [];
      change(list, ticket);
      if (list.length > 0) lists.set(key, list);
      else lists.delete(key);
    };
    changeUnder(this.byBatch, ticket.batchKey);
    if (ticket.priority === 'critical') changeUnder(this.critical, lane);
    if (!lane.hold.spills) return;
    changeUnder(this.spillingByKey, spillKeyOf(ticket));
    change(this.spilling, ticket, askedBefore);
  }
}

export const indexOf: (queue: Queue) => QueueIndex = derived(({ lanes }: Queue) => {
  const index = new QueueIndex();
  for (const lane of lanes) for (const ticket of lane.tickets) index.add(lane, ticket);
  return index;
});
