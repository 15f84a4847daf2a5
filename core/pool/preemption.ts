import type { Lease } from '../ticket.js';
import { FIRST, requeue, ticketsOf, type Waiting } from './queue.js';
import type { Candidate, Roster } from './roster.js';
import type { PoolState } from './state.js';

export interface Preemption {
  lease: Lease;
  /** The critical task that gets the slot. */
  for: string;
}

/** One lease yields for each critical ticket that only a lack of room keeps waiting: the one that has run least. */
export function preempt(pool: PoolState, roster: Roster): Preemption[] {
  const preemptions: Preemption[] = [];
  const canYield = ({ yieldsBelowRank }: Lease): boolean => yieldsBelowRank !== undefined;
  if (!pool.leases.some(canYield)) return preemptions;
  const critical = ticketsOf(pool.queue, ({ hold }) => !roster.isAtLimit(hold.key)).filter(
    ({ priority }) => priority === 'critical',
  );
  const served = critical.filter(({ rank }) => rank === FIRST);
  const unserved = critical.filter(({ rank }) => rank !== FIRST).toSorted((a, b) => a.rank - b.rank);

  for (const ticket of unserved.slice(0, pool.leases.length)) {
    const key = ticket.concurrencyKey;
    if (
      key !== undefined &&
      [...pool.leases, ...served].filter(({ concurrencyKey }) => concurrencyKey === key).length >= roster.limitOf(key)
    )
      continue;
    const wanted = new Set(
      agentsFor(roster.under(ticket.needs), ticket)
        .filter(lacksRoom)
        .map(({ state }) => state.name),
    );
    const lease = pool.leases.findLast((held) => wanted.has(held.agent) && outranks(ticket, held));
    if (!lease) continue;
    lease.yieldsBelowRank = undefined;
    requeue(pool.queue, [ticket], () => FIRST);
    served.push(ticket);
    preemptions.push({ lease, for: ticket.task });
  }
  return preemptions;
}

function agentsFor(roster: Roster, ticket: Waiting): Candidate[] {
  const home = roster.homeOf(ticket);
  return home && roster.nowMs < home.spillsAtMs ? [home.agent] : roster.eligible(ticket.needs);
}

/** Full, or at its quota's limit on tasks at once. */
function lacksRoom({ obstacle }: Candidate): boolean {
  return obstacle?.kind === 'full' || (obstacle?.kind === 'quota' && obstacle.untilMs === undefined);
}

/**
 * A task that had aged to the top tier by the time of its grant keeps its slot, or endless critical work would starve
 * it. The time that it has run since does not count as waiting.
 */
function outranks(ticket: Waiting, { yieldsBelowRank = -Infinity, grantedAtMs }: Lease): boolean {
  return ticket.rank < yieldsBelowRank + Math.max(0, ticket.sinceMs - grantedAtMs);
}
