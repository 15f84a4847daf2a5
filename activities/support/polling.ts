import { activityInfo } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { FAILURE } from '../../core/task/assignment.js';

/**
 * Thrown by an activity that waits for something, to be run again after a while. A retry adds nothing to the history, and
 * until it is due, nothing runs and nothing sends heartbeats, each of which Temporal Cloud bills.
 */
export function notYet(message: string, delayMs: number): ApplicationFailure {
  return ApplicationFailure.create({ type: FAILURE.transient, message, nextRetryDelay: Math.ceil(delayMs) });
}

const TIMES_LEFT_TO_OTHERS = 3;

/** Puts the activity back on its queue, for another machine to take. It returns if that has not helped. */
export function leaveToOthers(why: string): void {
  if (activityInfo().attempt <= TIMES_LEFT_TO_OTHERS) throw notYet(why, 200);
}
