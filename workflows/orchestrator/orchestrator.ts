import {
  allHandlersFinished,
  condition,
  defineQuery,
  makeContinueAsNewFunc,
  patched,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { QUERY } from '../../core/protocol/messages.js';
import { ORCHESTRATOR_TASK_TIMEOUT, poolOf } from '../../core/protocol/names.js';
import { mayKeepSlot } from '../../core/routing/dispatch.js';
import { type Place, placeOf } from '../../core/routing/explain.js';
import { type Fleet, fleetOf } from '../../core/routing/fleet.js';
import type { Alert } from '../../core/routing/health/alerts.js';
import { type Order, type PoolEvent, subjectOfOrder } from '../../core/routing/reducer.js';
import type { SlotQuestion } from '../../core/routing/slot-request.js';
import { newPool, type PoolState } from '../../core/routing/state.js';
import { DAY, isoTime } from '../../core/util/duration.js';
import { countTurn } from '../shared/count-turn.js';
import { Trail, type TrailState } from '../shared/trail.js';
import { verifier } from '../shared/verification.js';
import { type Command, CommandQueue } from './commands.js';
import { fleetDetails } from './details.js';
import { Dispatcher, type Due } from './dispatcher.js';
import { poolRoles, startLoops } from './loops.js';
import { listen } from './signals.js';

/** All that one run hands to the next. */
export interface Carried {
  format: 1;
  /** Null when the state cannot be trusted, and has to be read back from the ledger and the tasks. */
  known: { epoch: string; runs: number; pool: PoolState; trail: TrailState; due: Due } | null;
  outbox: Command[];
  alerts: Alert[];
}

/** Only a notifier that is down lets more than this pile up. The oldest are then dropped. */
const MAX_CARRIED_ALERTS = 200;

/** The one authority on routing in a pool. It never ends: it continues as new, with all of its state. */
export async function orchestrator(input?: Carried): Promise<never> {
  const name = poolOf(workflowInfo());
  const carried: Carried = input?.format === 1 ? input : { format: 1, known: null, outbox: [], alerts: [] };
  const trail = new Trail(carried.known?.trail);
  const commands = new CommandQueue(name, carried.outbox);
  const early: PoolEvent[] = [];
  let onEvent = (event: PoolEvent): void => void early.push(event);
  const due: Due = carried.known?.due ?? { roundAtMs: Date.now(), sweepAtMs: 0, policy: false };
  listen(
    (event) => onEvent(event),
    commands,
    trail,
    () => Object.assign(due, { policy: true, wakes: (due.wakes ?? 0) + 1 }),
  );

  const { epoch, runs, pool } = carried.known ?? (await restore());
  const dispatcher = new Dispatcher(name, epoch, pool, trail, commands, carried.alerts, due);
  onEvent = (event) => dispatcher.apply(event);
  for (const event of early) onEvent(event);
  if (!carried.known) dispatcher.publish();
  const fleet = (): Fleet => ({
    pool: name,
    epoch,
    runs,
    ...fleetOf(pool, Date.now()),
    refusals: trail.state.refusals,
  });
  answerRequests(dispatcher, fleet);

  // The loops end only by failing, as they do when the workflow is cancelled.
  await Promise.race([startLoops(dispatcher), sendUntilTimeToContinue(dispatcher, fleet)]);

  // No await from here on: a signal that slipped in after the state was read would be lost.
  // The memo is passed on by hand, as one that was upserted does not carry over.
  const continueAsNew = makeContinueAsNewFunc<typeof orchestrator>({
    memo: dispatcher.memo,
    workflowTaskTimeout: ORCHESTRATOR_TASK_TIMEOUT,
  });
  const alerts = dispatcher.alerts.slice(-MAX_CARRIED_ALERTS);
  if (wasReset()) {
    const kept = commands.waiting.filter(
      ({ kind }) => kind === 'start' || kind === 'forward' || kind === 'order' || kind === 'record',
    );
    return continueAsNew({ format: 1, known: null, outbox: kept, alerts });
  }
  const known = { epoch, runs: runs + 1, pool, due, trail: trail.state };
  return continueAsNew({ format: 1, known, outbox: commands.waiting, alerts });
}

async function restore(): Promise<{ epoch: string; runs: number; pool: PoolState }> {
  const { policy, standing: snapshot } = await poolRoles('Read the policy from the ledger').restore();
  return { epoch: isoTime(Date.now()), runs: 1, pool: newPool(policy, snapshot, Date.now()) };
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
  const { commands, trail, pool } = dispatcher;
  const closing = (): boolean => {
    const { historyLength, continueAsNewSuggested, runStartTime } = workflowInfo();
    const long = continueAsNewSuggested || historyLength >= pool.policy.limits.historyEvents;
    return (long || Date.now() - runStartTime.getTime() >= DAY) && commands.fitsInCarriedState;
  };
  const done = (): boolean => wasReset() || (closing() && commands.inFlight === 0 && allHandlersFinished());
  const sendable = (): boolean => commands.canSend && !closing();
  const changes = (): number => dispatcher.events + trail.state.lastSeq;

  for (; !done(); countTurn()) {
    if (sendable())
      commands.send(
        (command) => undeliverable(dispatcher, command),
        (order) => applyOrder(dispatcher, order),
      );
    setCurrentDetails(fleetDetails(fleet()));
    const shown = changes();
    await condition(() => done() || sendable() || changes() !== shown);
  }
}

/** Without `access`, an order does not wait for the ledger. */
async function applyOrder(dispatcher: Dispatcher, order: Order): Promise<void> {
  const { action, agent, by, stamp, signature } = order;
  const statement = { action: 'order', order: action, subject: subjectOfOrder(order), stamp } as const;
  const sender = dispatcher.pool.policy.access
    ? await verifier.verifyOrder({ statement, signature, by })
    : { by, verified: false };
  if ('code' in sender) return dispatcher.trail.refuse(`order ${action}`, sender, order);
  const endsRest = action === 'resume' && agent !== undefined && !patched('rest-outlasts-resume') ? true : undefined;
  dispatcher.apply({ kind: 'order', order: { ...order, ...sender, endsRest } });
}

function undeliverable(dispatcher: Dispatcher, command: Command): void {
  const { trail } = dispatcher;
  if (command.kind === 'grant' || command.kind === 'preempt') {
    const lease = command.kind === 'grant' ? command.grant : command.lease;
    dispatcher.apply({ kind: 'reclaim', lease, why: 'its task has ended' });
  } else if (command.kind === 'forward') {
    trail.refuse(command.signal, {
      code: 'task_not_open',
      message: `Task ${command.task} has ended, or never existed.`,
    });
  } else if (command.kind === 'start') {
    trail.refuse('submit', {
      code: 'task_exists',
      message: `There already is a task ${command.task}; it is unchanged.`,
    });
  }
}

function answerRequests(dispatcher: Dispatcher, fleet: () => Fleet): void {
  const { pool } = dispatcher;
  setHandler(defineQuery<Fleet>(QUERY.fleet), fleet, { description: 'The agents, the queue and the open gates.' });
  setHandler(defineQuery<Place | null, [string]>(QUERY.place), (task) => placeOf(pool, task, Date.now()), {
    description: 'Why a queued task has no agent yet. Send its id as a JSON string.',
  });
  setHandler(
    defineQuery<boolean, [SlotQuestion]>(QUERY.keepSlot),
    (question) => mayKeepSlot(pool, question, Date.now()),
    {
      description: 'Internal: whether a task may retry in the slot that it has.',
    },
  );
}
