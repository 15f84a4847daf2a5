/** The names and shapes by which clients, workers and workflows talk to each other through Temporal. */
import type { Trouble } from '../routing/health/troubles.js';
import type { MachineNotice } from '../routing/machines/machines.js';
import type { InForce } from '../schemas/policy.js';
import { isRecord } from '../util/json.js';

/** Histories hold the values, so those never change. Besides these, each kind of decision is a signal of its own name. */
export const SIGNAL = {
  submit: 'submit',
  order: 'order',
  post: 'post',
  claim: 'claim',
  grant: 'grant',
  release: 'release',
  gate: 'gate',
  trouble: 'trouble',
  machine: 'machine',
  attempt: 'attempt',
  excuse: 'excuse',
  workerStopping: 'farewell',
  preempt: 'preempt',
  recall: 'recall',
  wake: 'nudge',
  alert: 'alert',
  reschedule: 'reschedule',
  tell: 'tell',
  holdUp: 'hold-up',
  canceller: 'canceller',
} as const;

export const ORDER_ACTIONS = ['pause', 'resume', 'drain', 'end-rest', 'rebuild'] as const;
export const needsAgent = (action: string): action is 'drain' | 'end-rest' =>
  action === 'drain' || action === 'end-rest';

/** A workflow's or a worker's message for the orchestrator. Its `post` signal takes a list of them. */
export interface Message {
  signal: (typeof SIGNAL)['claim' | 'release' | 'gate' | 'alert' | 'trouble' | 'machine'];
  message: object;
}

export const MAX_MESSAGES = 16;

export const UPDATE = { decide: 'decide', reschedule: 'reschedule', tell: 'tell' } as const;

export const QUERY = {
  status: 'status',
  claim: 'claim',
  fleet: 'fleet',
  place: 'place',
  keepSlot: 'keep-slot',
} as const;

/** The orchestrator's memo. Clients read the policy in force from it, with no need of a worker. */
export interface PoolMemo extends InForce {
  format: 1;
  troubles?: Trouble[];
  machines?: MachineNotice[];
}

/** The encoding of a payload that the codec has encrypted. */
export const ENCRYPTED = 'binary/encrypted';

/** Both kinds of memo live under this key. */
export const MEMO_KEY = 'yardmaster';

export function poolMemoOf(memo: Record<string, unknown> | undefined): PoolMemo | undefined {
  const isPoolMemo = (value: unknown): value is PoolMemo => isRecord(value) && isRecord(value.policy);
  const value = memo?.[MEMO_KEY];
  return isPoolMemo(value) ? value : undefined;
}
