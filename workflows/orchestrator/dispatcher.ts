import { upsertMemo } from '@temporalio/workflow';
import type { Note } from '../../core/audit/entry.js';
import { MEMO_KEY, type PoolMemo } from '../../core/protocol/messages.js';
import type { Alert } from '../../core/routing/health/alerts.js';
import { troublesOf } from '../../core/routing/health/troubles.js';
import type { ToldHoldUps } from '../../core/routing/hold-ups.js';
import { noticesOf } from '../../core/routing/machines/machines.js';
import { gapsOf } from '../../core/routing/machines/view.js';
import { type PoolEvent, reduce } from '../../core/routing/reducer.js';
import type { PoolState } from '../../core/routing/state.js';
import type { Trail } from '../shared/trail.js';
import type { CommandQueue } from './commands.js';

/** When the Monitor last looked and the next sweep is due. It is carried, or a run shorter than the wait would never get there. */
export interface Due {
  roundAtMs: number;
  sweepAtMs: number;
  /** The policy is to be read again. */
  policy: boolean;
  wakes?: number;
  told?: ToldHoldUps;
}

const changesMemo = ({ event, data }: Note): boolean => event.startsWith('trouble') || data?.machine !== undefined;

/** Feeds events to the reducer and hands each effect to whatever carries it out. It never waits. */
export class Dispatcher {
  /** Counters by which a loop can wait for the next event or tick. */
  events = 0;
  ticks = 0;

  constructor(
    readonly name: string,
    readonly epoch: string,
    readonly pool: PoolState,
    readonly trail: Trail,
    readonly commands: CommandQueue,
    /** Alerts that the notifiers have not taken yet. */
    readonly alerts: Alert[],
    readonly due: Due,
  ) {}

  apply(event: PoolEvent): void {
    this.events += 1;
    if (event.kind === 'tick') this.ticks += 1;
    const effects = reduce(this.pool, event, Date.now());
    for (const effect of effects) {
      if (effect.kind === 'note')
        this.trail.note(effect.note.role, effect.note.event, effect.note.message, effect.note.data);
      else if (effect.kind === 'alert') this.raise(effect.alert);
      else this.commands.add(effect);
    }
    if (effects.some((effect) => effect.kind === 'note' && changesMemo(effect.note))) this.publish();
    if (event.kind !== 'policy') return;
    this.publish();
    this.due.sweepAtMs = 0;
  }

  get memo(): Record<string, PoolMemo> {
    const { version, policy, trial } = this.pool;
    const troubles = [...troublesOf(this.pool), ...gapsOf(this.pool)];
    return { [MEMO_KEY]: { format: 1, version, policy, trial, troubles, machines: noticesOf(this.pool) } };
  }

  publish(): void {
    upsertMemo(this.memo);
  }

  private raise(alert: Alert): void {
    this.alerts.push(alert);
    // A task records its own gates.
    if (alert.kind === 'approval' || alert.kind === 'escalation') return;
    this.trail.note('monitor', 'alert', alert.message, { id: alert.id, kind: alert.kind });
  }
}
