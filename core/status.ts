import { InputError } from './errors.js';

export const TASK_STATUSES = [
  'scheduled',
  'queued',
  'running',
  'awaiting-approval',
  'escalated',
  'succeeded',
  'rejected',
  'cancelled',
  'expired',
  'dead-lettered',
] as const;

export type TaskStatus = (typeof TASK_STATUSES)[number];

export type Stage = 'plan' | 'implement' | 'test' | 'review' | 'gate' | 'deliver' | 'done';

/** Every move that a task can make. A task is `queued` from the moment Temporal accepts it. */
export const NEXT_STATUS: Record<TaskStatus, readonly TaskStatus[]> = {
  scheduled: ['queued', 'running', 'escalated', 'expired', 'cancelled'],
  queued: ['scheduled', 'running', 'escalated', 'rejected', 'expired', 'cancelled'],
  running: ['scheduled', 'queued', 'awaiting-approval', 'escalated', 'succeeded', 'rejected', 'expired', 'cancelled'],
  'awaiting-approval': ['running', 'rejected', 'cancelled'],
  escalated: ['running', 'rejected', 'dead-lettered', 'cancelled'],
  succeeded: [],
  rejected: [],
  cancelled: [],
  expired: [],
  'dead-lettered': [],
};

export function isFinal(status: TaskStatus): boolean {
  return NEXT_STATUS[status].length === 0;
}

export function needsPerson(status: TaskStatus): boolean {
  return status === 'awaiting-approval' || status === 'escalated';
}

export function parseStatus(text: string): TaskStatus {
  const status = TASK_STATUSES.find((candidate) => candidate === text);
  if (!status)
    throw new InputError('invalid_status', `"${text}" is not a state. The states: ${TASK_STATUSES.join(', ')}.`);
  return status;
}
