import { Heap } from 'heap-js';
import { goesBefore, type Waiting } from '../pool/rank.js';
import type { Priority } from '../ticket.js';

interface Link {
  ticket: Waiting;
  next: Link | undefined;
}

/**
 * The tickets that are not carried, best first. Those of one priority mostly come in their order, so they are kept as
 * chains, and the heap has only the first of each: four entries, where it could have a million.
 */
export class Overflow {
  private readonly firsts = new Heap<Link>((a, b) => (goesBefore(a.ticket, b.ticket) ? -1 : 1));
  private readonly lasts = new Map<Priority, Link>();

  get best(): Waiting | undefined {
    return this.firsts.peek()?.ticket;
  }

  add(ticket: Waiting): void {
    const [last, link] = [this.lasts.get(ticket.priority), { ticket, next: undefined }];
    if (last && goesBefore(last.ticket, ticket)) last.next = link;
    else this.firsts.push(link);
    this.lasts.set(ticket.priority, link);
  }

  dropBest(): void {
    const first = this.firsts.pop();
    if (first?.next) this.firsts.push(first.next);
    else if (first && this.lasts.get(first.ticket.priority) === first) this.lasts.delete(first.ticket.priority);
  }
}
