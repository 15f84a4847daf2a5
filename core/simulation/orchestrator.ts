import { findLane, laneIdOf } from '../pool/queue.js';
import { goesBefore, rankOf, type Waiting } from '../pool/rank.js';
import { type Effect, type PoolEvent, reduce } from '../pool/reducer.js';
import { staffedPool } from '../pool/rehearsal.js';
import { nextWakeMs } from '../pool/routing.js';
import type { PoolState } from '../pool/state.js';
import type { Policy } from '../schemas/policy.js';
import type { Release, Ticket } from '../ticket.js';
import type { Agenda } from './agenda.js';
import { Overflow } from './overflow.js';

/** About as many tickets as a live orchestrator carries. */
const CARRIED = 1500;

/**
 * The reducer, with the two things that its workflow does for it: a timer for rests and cooldowns, and a sweep that calls
 * back the tickets which it does not carry. This sweep takes no time.
 */
export class SimulatedOrchestrator {
  private readonly pool: PoolState;
  private readonly outside = new Map<string, Overflow>();
  private wakesAtMs = Infinity;

  constructor(
    policy: Policy,
    private readonly agenda: Agenda,
    private readonly onEffect: (effect: Effect) => void,
    private readonly stillWaits: (ticket: Ticket) => boolean,
  ) {
    this.pool = staffedPool(policy, agenda.nowMs);
    this.pool.queue.maxBytes = Infinity;
  }

  claim(ticket: Waiting): void {
    ticket.rank = rankOf(ticket, this.pool.policy.routing);
    const lane = laneIdOf(ticket.needs);
    if (this.isAmongBest(lane, ticket)) return this.send({ kind: 'claim', claim: { ticket } });
    const others = this.outside.get(lane) ?? new Overflow();
    this.outside.set(lane, others);
    others.add(ticket);
  }

  release(release: Release): void {
    this.send({ kind: 'release', release });
  }

  private isAmongBest(lane: string, ticket: Waiting): boolean {
    const last = findLane(this.pool.queue, lane)?.tickets[CARRIED - 1];
    return !last || goesBefore(ticket, last);
  }

  private send(event: PoolEvent): void {
    const { pool, agenda } = this;
    this.apply(event);
    for (const [lane, others] of this.outside) {
      for (let ticket = others.best; ticket && this.isAmongBest(lane, ticket); ticket = others.best) {
        others.dropBest();
        if (this.stillWaits(ticket)) this.apply({ kind: 'claim', claim: { ticket } });
      }
    }
    const atMs = nextWakeMs(pool, agenda.nowMs) ?? Infinity;
    if (atMs >= this.wakesAtMs) return;
    this.wakesAtMs = atMs;
    agenda.at(atMs, () => {
      if (this.wakesAtMs !== atMs) return;
      this.wakesAtMs = Infinity;
      this.send({ kind: 'tick' });
    });
  }

  private apply(event: PoolEvent): void {
    for (const effect of reduce(this.pool, event, this.agenda.nowMs, false)) this.onEffect(effect);
  }
}
