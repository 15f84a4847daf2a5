/** `approve` with no id: the open gates, one after another. */
import { group } from 'd3-array';
import type { Decided, TaskDetails, TaskHandle, TaskSummary, Yard } from '../../client/index.js';
import { formatUsd } from '../../core/task/spend.js';
import { RefusedError, UnreachableError } from '../../core/util/errors.js';
import { listSome, plural, printable } from '../../core/util/text.js';
import { answer, type Program } from '../context.js';
import { ask, EXIT, printLines, say, style } from '../output.js';
import { describeDecided } from '../render/decided.js';
import { colourPatch } from '../render/diff.js';
import { table } from '../render/table.js';
import { evidenceOf, headingOf } from '../render/tasks.js';

const DIFF_LINES = 150;
const QUESTION = '[a]pprove, re[w]ork, [r]eject, [s]kip, whole [d]iff, [q]uit? ';

interface Options {
  labels?: string[];
  by?: string;
}

/** Away from a terminal nothing can be shown and asked, so the gates are listed with their digests. */
export async function listGates(program: Program, yard: Yard, options: Options): Promise<void> {
  const [open, obstacleAt] = await Promise.all([yard.gates(options), yard.approvalObstacle()]);
  const tasks = open.filter((task) => obstacleAt(task) === undefined);
  for (const line of skippedLines(open, obstacleAt)) say(line);
  const rows = tasks.map(({ id, gate, spend, title }) => [
    id,
    gate.risk,
    gate.digest,
    spend.usd === null ? '-' : formatUsd(spend.usd),
    title,
  ]);
  const elsewhere = await pullRequestLines(yard, options);
  for (const line of elsewhere) say(line);
  if (elsewhere.length > 0) process.exitCode = EXIT.needsPerson;
  answer(program, { tasks }, () =>
    rows.length > 0
      ? table(['ID', 'RISK', 'DIGEST', 'COST', 'TITLE'], rows)
      : [`No gate is open${open.length > 0 ? ' for you' : ''}.`],
  );
  if (tasks.length === 0) return;
  say('Nothing was approved. Run this at a terminal, or: yardmaster approve ID --digest DIGEST');
  process.exitCode = EXIT.needsPerson;
}

export async function walkThroughGates(yard: Yard, options: Options): Promise<void> {
  const [open, obstacleAt] = await Promise.all([yard.gates(options), yard.approvalObstacle()]);
  const waiting = open.filter((task) => obstacleAt(task) === undefined);
  let decisions = 0;
  for (const [index, { id }] of waiting.entries()) {
    const task = yard.task(id);
    const details = await task.show();
    if (details.partial) throw new UnreachableError('no_worker', 'No worker is up to show the evidence. Start one.');
    // An earlier decision of this walk may have sent it back.
    if (details.gate?.kind !== 'approval') continue;
    printLines([
      '',
      style('dim', `── ${index + 1} of ${waiting.length} ──`),
      ...headingOf(details),
      ...evidenceOf(details),
      '',
    ]);
    await showDiff(task, details, DIFF_LINES);
    try {
      const decided = await decide(task, details, { digest: details.gate.digest, by: options.by });
      if (decided === 'quit') break;
      if (decided === 'skip') continue;
      decisions += 1;
      printLines([describeDecided(decided)]);
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      say(`${id}: ${error.message}`);
    }
  }
  const stopped = await yard.listAll({ status: 'escalated', labels: options.labels });
  const asking = stopped.filter(({ gate }) => gate?.asks);
  const escalated = stopped.length - asking.length;
  printLines([
    '',
    open.length === 0 ? 'No gate is open.' : `Decided ${decisions} of ${plural(waiting.length, 'gate')}.`,
    ...skippedLines(open, obstacleAt),
    ...(await pullRequestLines(yard, options)),
    ...asking.map(({ id }) => `${id} has a question. See: yardmaster show ${id}`),
    escalated > 0 && `${plural(escalated, 'task')} failed. See: yardmaster list --status escalated`,
  ]);
}

function skippedLines(open: readonly TaskSummary[], obstacleAt: (task: TaskSummary) => string | undefined): string[] {
  return [...group(open, obstacleAt)].flatMap(([why, tasks]) =>
    why === undefined ? [] : `Left for others, as ${why}: ${listSome(tasks.map(({ id }) => id))}`,
  );
}

async function pullRequestLines(yard: Yard, { labels }: Options): Promise<string[]> {
  const tasks = await yard.listAll({ status: 'awaiting-approval', labels });
  return tasks.flatMap(({ id, gate, pullRequest }) =>
    pullRequest && !gate ? [`${id} waits to be merged: ${printable(pullRequest.url)}`] : [],
  );
}

async function decide(
  task: TaskHandle,
  details: TaskDetails,
  gate: { digest: string; by?: string },
): Promise<Decided | 'skip' | 'quit'> {
  for (;;) {
    const key = (await ask(QUESTION))?.toLowerCase() ?? 'q';
    if (['a', 'approve', 'y', 'yes'].includes(key)) return task.approve(gate);
    if (key === 'q' || key === 'quit') return 'quit';
    if (['s', 'skip', 'n', 'no'].includes(key)) return 'skip';
    if (key === 'd' || key === 'diff') await showDiff(task, { ...details, evidence: null }, Infinity);
    if (key === 'w' || key === 'rework') {
      const note = await ask('What should change? ');
      if (note) return task.rework({ ...gate, note });
    } else if (key === 'r' || key === 'reject') {
      const note = await ask('Why is it rejected? (nothing, to go back) ');
      if (note) return task.reject({ ...gate, note });
    }
  }
}

async function showDiff(task: TaskHandle, { repo, evidence }: TaskDetails, maxLines: number): Promise<void> {
  if (repo === null) return;
  try {
    const lines = colourPatch(await task.diff({ sinceApproval: evidence?.sinceApproval !== undefined })).split('\n');
    printLines([
      ...lines.slice(0, maxLines),
      lines.length > maxLines && style('yellow', `… and ${lines.length - maxLines} more lines`),
    ]);
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    say(error.message);
  }
}
