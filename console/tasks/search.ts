import { isFinal, type TaskStatus } from '../../core/task/states.js';
import { isOf, submitterOf, type TaskSummary } from '../../core/task/view.js';
import { countBy } from '../../core/util/collections.js';
import type { Indexed } from './task-index.js';

export interface Found {
  tasks: TaskSummary[];
  /** How many match, on all pages. */
  total: number;
  /** How many have the words, in each state. */
  totals: Partial<Record<TaskStatus, number>>;
  /** Those of all tasks, to filter by. */
  submitters: string[];
  repos: string[];
}

/** A task has to have every word. Open tasks come first, the newest of them first, and then the latest to end. */
export function search(
  all: readonly Indexed[],
  {
    q,
    status,
    offset,
    limit,
    ...whose
  }: { q: string; status?: TaskStatus; submitter?: string; repo?: string; offset: number; limit: number },
): Found {
  const words = [...q.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
  const having = all
    .filter(({ text, summary }) => isOf(summary, whose) && words.every((word) => text.includes(word)))
    .map(({ summary }) => summary);
  const placed = having
    .filter((task) => (status ?? task.status) === task.status)
    .map((task) => ({
      task,
      place: `${isFinal(task.status) ? `0 ${task.updatedAt}` : `1 ${task.submittedAt}`} ${task.id}`,
    }))
    .toSorted((a, b) => (a.place < b.place ? 1 : -1));
  return {
    tasks: placed.slice(offset, offset + limit).map(({ task }) => task),
    total: placed.length,
    totals: Object.fromEntries(countBy(having, (task) => task.status)),
    submitters: namesIn(all, submitterOf),
    repos: namesIn(all, ({ repo }) => repo),
  };
}

function namesIn(all: readonly Indexed[], nameOf: (task: TaskSummary) => string | null | undefined): string[] {
  const names = new Set<string>();
  for (const { summary } of all) names.add(nameOf(summary) ?? '');
  return [...names].filter(Boolean).toSorted();
}
