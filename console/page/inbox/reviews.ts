import type { Gate, TaskDetails, TaskSummary } from '../../../client/index.js';
import { messageOf } from '../../../core/util/errors.js';
import { get, getPatch, LONG_MS, taskPath } from '../api.js';

export type Waiting = TaskSummary & { gate: Gate };

/** A task as it stood at one gate. The diff is asked for by that gate's digest, so the two belong together. */
export interface TaskAtGate {
  task: TaskDetails;
  patch?: string;
  patchError?: string;
  tries?: number;
}

export const keyOf = ({ id, gate }: Pick<TaskSummary, 'id' | 'gate'>): string => `${id} ${gate?.digest}`;

export async function loadWaiting(): Promise<Waiting[]> {
  const all: Waiting[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: { tasks: Waiting[]; cursor: string | null } = await get('/gates', { limit: 1000, cursor, mine: true });
    all.push(...page.tasks);
    ({ cursor } = page);
  }
  return all;
}

export const isComplete = ({ task: { partial, gate, work }, patch }: TaskAtGate): boolean =>
  !partial && (patch !== undefined || !gate || !work);

/** Doubled at each try, so that a request that hangs is given up and a very long diff still comes. */
const FIRST_TRY_MS = 20_000;

const loadTask = async (id: string): Promise<TaskAtGate> => ({ task: await get<TaskDetails>(taskPath(id)) });

/** Fetches what is missing, and leaves what has been shown as it is. */
export async function completed(shown: TaskAtGate): Promise<TaskAtGate> {
  const { task, tries = 0 } = shown;
  if (isComplete(shown)) return shown;
  if (task.partial) return loadTask(task.id);
  return getPatch(task.id, { digest: task.gate?.digest }, Math.min(FIRST_TRY_MS * 2 ** tries, LONG_MS)).then(
    (patch) => ({ task, patch }),
    (error: unknown) => ({ task, patchError: messageOf(error), tries: tries + 1 }),
  );
}

const KEPT = 6;
const fetched = new Map<string, TaskAtGate | undefined>();

/** Fetched ahead, so that the next task is there as soon as this one is decided. Only what has come whole is used. */
export function prefetch(waiting: Waiting): void {
  const key = keyOf(waiting);
  if (fetched.has(key)) return;
  fetched.set(key, undefined);
  loadTask(waiting.id)
    .then(completed)
    .then(
      (atGate) => fetched.has(key) && isComplete(atGate) && fetched.set(key, atGate),
      () => undefined,
    );
  for (const old of [...fetched.keys()].slice(0, -KEPT)) fetched.delete(old);
}

/** What was fetched ahead is used once. */
export async function takeAtGate(id: string, listed: Waiting | undefined): Promise<TaskAtGate> {
  const ready = listed && fetched.get(keyOf(listed));
  if (listed) fetched.delete(keyOf(listed));
  return ready ?? loadTask(id);
}
