import { isImportLabel, isTrackerLabel } from '../protocol/names.js';
import { formatSpend } from '../task/spend.js';
import type { TaskView } from '../task/view.js';
import { formatMs } from '../util/duration.js';
import { code, codeBlock, paragraphs, section } from '../util/markdown.js';
import { clip } from '../util/text.js';
import { describeStat, describeTests } from './evidence.js';

/** GitHub takes 65,536 characters. */
const MAX_BODY_LENGTH = 60_000;
const MAX_FILES = 30;

/** The evidence of a task, as the body of its pull request. */
export function pullRequestBody({ id, task, evidence, attempts, spend, audit, summary }: TaskView): string {
  const { checks = [], findings = [], files = [], opinion, stat, digest } = evidence ?? {};
  const agents = [...new Set(attempts.map(({ agent }) => agent))];
  const approvals = audit.filter(({ event, data }) => event === 'approve' && data?.digest === digest);
  const url = task?.url && new URL(task.url).href.replace(/[<>]/g, encodeURIComponent);
  const isFromTracker = task?.labels?.some(isTrackerLabel);
  const body = paragraphs(
    `Task ${code(id)}, done by ${agents.map((agent) => code(agent)).join(' and ')}: ${formatSpend(spend)}.`,
    url && (isFromTracker ? `Closes ${url}` : `Ticket: <${url}>`),
    // A tracker, or the backlog that was exported from it, may be private where the repository is not.
    task?.prompt !== undefined && !isFromTracker && !task.labels?.some(isImportLabel) && codeBlock(task.prompt, 8000),
    summary && `In the agent's words:\n\n${codeBlock(summary, 4000)}`,
    section(
      'Checks',
      checks.map(
        ({ command, flaky, durationMs }) =>
          `${flaky ? 'Flaky' : 'Passed'} in ${formatMs(durationMs)}: ${code(command)}`,
      ),
    ),
    describeTests(checks),
    section('Review', [
      ...(opinion ? [`${code(opinion.agent)} says ${opinion.verdict}: ${code(opinion.summary, 2000)}`] : []),
      ...findings.map(({ message }) => code(message, 1000)),
      ...approvals.map(({ message }) => code(message, 1000)),
    ]),
    stat &&
      section(
        describeStat(stat),
        files.slice(0, MAX_FILES).map(({ path, added, removed }) => `${code(path)} +${added} -${removed}`),
      ),
    'Merging ends the task, and closing rejects it. Failed checks, and comments by people with write access, go back to an agent.',
  );
  return clip(body, MAX_BODY_LENGTH);
}
