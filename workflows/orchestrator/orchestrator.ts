import {
  allHandlersFinished,
  condition,
  defineQuery,
  makeContinueAsNewFunc,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { DAY, isoTime } from '../../core/duration.js';
import { poolOf } from '../../core/names.js';
import type { Alert } from '../../core/pool/alerts.js';
import { type Place, placeOf } from '../../core/pool/explain.js';
import { type Fleet, fleetOf } from '../../core/pool/fleet.js';
import type { Order, PoolEvent } from '../../core/pool/reducer.js';
import { newPool, type PoolState } from '../../core/pool/state.js';
import { QUERY } from '../../core/protocol.js';
import { Trail, type TrailState } from '../trail.js';
import { verifier } from '../verification.js';
import { fleetDetails } from './details.js';
import { Dispatcher, type Due } from './dispatcher.js';
import { poolRoles, startDuties } from './duties.js';
import { listen } from './inbox.js';
import { type Errand, Outbox } from './outbox.js';

/** All that one run hands to the next. */
export interface Carried {
  format: 1;
  /** Null when the state cannot be trusted, and has to be read back from the ledger and the tasks. */
  known: { epoch: string; runs: number; pool: PoolState; trail: TrailState; due: Due } | null;
  outbox: Errand[];
  alerts: Alert[];
}

/** Only a ledger or a notifier that is down for long lets more than this pile up. The oldest are then dropped. */
const MAX_CARRIED_NOTES = 200;

/** The one authority on routing in a pool. It never ends: it continues as new, with all of its state. */
export async function orchestrator(input?: Carried): Promise<never> {
  const name = poolOf(workflowInfo());
  const carried: Carried = input?.format === 1 ? input : { format: 1, known: null, outbox: [], alerts: [] };
  const trail = new Trail(carried.known?.trail);
  const outbox = new Outbox(name, carried.outbox);
  const early: PoolEvent[] = [];
  let onEvent = (event: PoolEvent): void => void early.push(event);
  const due = carried.known?.due ?? { roundAtMs: Date.now(), sweepAtMs: 0, policy: false };
  listen(
    (event) => onEvent(event),
    outbox,
    trail,
    () => (due.policy = true),
  );

  const { epoch, runs, pool } = carried.known ?? (await restore());
  const dispatcher = new Dispatcher(name, epoch, pool, trail, outbox, carried.alerts, due);
  onEvent = (event) => dispatcher.apply(event);
  for (const event of early) onEvent(event);
  if (!carried.known) dispatcher.publishPolicy();
  const fleet = (): Fleet => ({
    pool: name,
    epoch,
    runs,
    ...fleetOf(pool, Date.now()),
    refusals: trail.state.refusals,
  });
  answerRequests(dispatcher, fleet);

  // The duties end only by failing, as they do when the workflow is cancelled.
  await Promise.race([startDuties(dispatcher), sendUntilTimeToContinue(dispatcher, fleet)]);

  // No await from here on: a signal that slipped in after the state was read would be lost.
  // The memo is passed on by hand, as one that was upserted does not carry over.
  const continueAsNew = makeContinueAsNewFunc<typeof orchestrator>({ memo: dispatcher.memo });
  const alerts = dispatcher.alerts.slice(-MAX_CARRIED_NOTES);
  if (wasReset()) {
    const errands = outbox.waiting.filter(({ kind }) => kind === 'start' || kind === 'forward' || kind === 'order');
    return continueAsNew({ format: 1, known: null, outbox: errands, alerts });
  }
  const unsaved = trail.state.unsaved.slice(-MAX_CARRIED_NOTES);
  const known = { epoch, runs: runs + 1, pool, due, trail: { ...trail.state, unsaved } };
  return continueAsNew({ format: 1, known, outbox: outbox.waiting, alerts });
}

async function restore(): Promise<{ epoch: string; runs: number; pool: PoolState }> {
  const { policy, standing } = await poolRoles('Read the policy from the ledger').restore();
  return { epoch: isoTime(Date.now()), runs: 1, pool: newPool(policy, standing, Date.now()) };
}

/**
 * A reset run has forgotten the grants that were sent after the reset point. It may look at whether it is replaying
 * because all it then does is to end, so no later workflow task replays the choice.
 */
function wasReset(): boolean {
  const { runId, originalExecutionRunId, unsafe } = workflowInfo();
  return runId !== originalExecutionRunId && !unsafe.isReplaying;
}

async function sendUntilTimeToContinue(dispatcher: Dispatcher, fleet: () => Fleet): Promise<void> {
  const { outbox, trail, pool } = dispatcher;
  const closing = (): boolean => {
    const { historyLength, continueAsNewSuggested, runStartTime } = workflowInfo();
    const long = continueAsNewSuggested || historyLength >= pool.policy.limits.historyEvents;
    return (long || Date.now() - runStartTime.getTime() >= DAY) && outbox.fitsInCarriedState;
  };
  const done = (): boolean => wasReset() || (closing() && outbox.inFlight === 0 && allHandlersFinished());
  const sendable = (): boolean => outbox.canSend && !closing();
  const changes = (): number => dispatcher.events + trail.state.lastSeq;

  while (!done()) {
    if (sendable())
      outbox.send(
        (errand) => undeliverable(dispatcher, errand),
        (order) => obey(dispatcher, order),
      );
    setCurrentDetails(fleetDetails(fleet()));
    const shown = changes();
    await condition(() => done() || sendable() || changes() !== shown);
  }
}

/** Without `access`, an order does not wait for the ledger. */
async function obey(dispatcher: Dispatcher, order: Order): Promise<void> {
  const { action, agent, by, stamp, signature } = order;
  const statement = { action: 'order', order: action, subject: agent, stamp } as const;
  const sender = dispatcher.pool.policy.access
    ? await verifier.verifyOrder({ statement, signature, by })
    : { by, verified: false };
  if ('code' in sender) dispatcher.trail.refuse(`order ${action}`, sender, order);
  else dispatcher.apply({ kind: 'order', order: { ...order, ...sender } });
}

function undeliverable(dispatcher: Dispatcher, errand: Errand): void {
  const { trail } = dispatcher;
  if (errand.kind === 'grant' || errand.kind === 'preempt') {
    const lease = errand.kind === 'grant' ? errand.grant : errand.lease;
    dispatcher.apply({ kind: 'reclaim', lease, why: 'its task has ended' });
  } else if (errand.kind === 'forward') {
    trail.refuse(errand.signal, { code: 'task_not_open', message: `Task ${errand.task} has ended, or never existed.` });
  } else if (errand.kind === 'start') {
    trail.refuse('submit', {
      code: 'task_exists',
      message: `There already is a task ${errand.task}; it is unchanged.`,
    });
  }
}

function answerRequests(dispatcher: Dispatcher, fleet: () => Fleet): void {
  const { pool } = dispatcher;
  setHandler(defineQuery<Fleet>(QUERY.fleet), fleet, { description: 'The agents, the queue and the open gates.' });
  setHandler(defineQuery<Place | null, [string]>(QUERY.place), (task) => placeOf(pool, task, Date.now()), {
    description: 'Why a queued task has no agent yet. Send its id as a JSON string.',
  });
}
