import type { TaskDetails } from '../../client/index.js';
import { directionsIn } from '../../core/review/directions.js';
import { describeStat, describeTests } from '../../core/review/evidence.js';
import { formatSpend, formatUsd } from '../../core/task/spend.js';
import type { TaskStatus } from '../../core/task/states.js';
import type { TaskSummary } from '../../core/task/view.js';
import { formatMs } from '../../core/util/duration.js';
import { clip, oneLine, printable } from '../../core/util/text.js';
import { type Style, style } from '../output.js';
import { questionLines, quoted } from './agent.js';
import { indent, table } from './table.js';

const STATUS_STYLE: Record<TaskStatus, Style> = {
  scheduled: 'dim',
  queued: 'dim',
  running: 'cyan',
  'awaiting-approval': 'yellow',
  escalated: 'red',
  succeeded: 'green',
  rejected: 'dim',
  cancelled: 'dim',
  expired: 'red',
  'dead-lettered': 'red',
  'rolled-back': 'red',
};

export function taskTable(tasks: readonly TaskSummary[]): string[] {
  return table(
    ['ID', 'STATUS', 'AGENT', 'AGE', 'COST', 'TITLE'],
    tasks.map(({ id, status, stage, agent, submittedAt, spend, title }) => [
      id,
      { text: status === 'running' ? `running: ${stage}` : status, style: STATUS_STYLE[status] },
      agent ?? '-',
      formatMs(Math.max(1000, Math.round((Date.now() - Date.parse(submittedAt)) / 1000) * 1000)),
      spend.usd === null ? '-' : formatUsd(spend.usd),
      title,
    ]),
  );
}

/** What a person can do about a task, or should know of it. */
export function nextStep({
  id,
  gate,
  diagnosis,
  error,
  status,
  heldUpBy,
  pullRequest,
  repo,
  question,
}: TaskDetails): string[] {
  if (question && gate)
    return [
      '',
      `${id}: the agent asks`,
      ...questionLines(question).map((line) => indent(line)),
      `  yardmaster answer ${id} "…"`,
    ];
  if (heldUpBy !== null) return ['', `${id}: it is held up by ${heldUpBy}, which needs a person.`];
  if (pullRequest && status === 'awaiting-approval' && !gate)
    return ['', `${id}: merge or close ${printable(pullRequest.url)}`];
  if (gate?.kind === 'approval') {
    return [
      '',
      `${id}: ${oneLine(gate.reason, 400)}`,
      `  yardmaster ${repo === null ? 'show' : 'diff'} ${id}`,
      `  yardmaster approve ${id} --digest ${gate.digest}`,
    ];
  }
  if (diagnosis && status !== 'rejected')
    return ['', `${id}: ${printable(diagnosis.summary)}`, `  ${printable(diagnosis.remedy)}`];
  return error ? ['', `${id}: ${oneLine(error.message, 400)}`] : [];
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', style('bold', title), ...lines.map((line) => indent(line))];
}

/** What a person needs in order to decide. */
export function evidenceOf(task: TaskDetails): string[] {
  const { evidence, result, diagnosis, gate } = task;
  const prompt = task.task?.prompt;
  const opinion = evidence?.opinion;
  const checks = (evidence?.checks ?? []).flatMap(({ passed, flaky, command, durationMs, output, machine }) => [
    `${flaky ? style('yellow', 'flaky ') : passed ? style('green', 'passed') : style('red', 'failed')}  ${oneLine(command, 200)} (${formatMs(durationMs)}${machine ? `, on ${printable(machine)}` : ''})`,
    ...(output ? [indent(printable(output), '    ')] : []),
  ]);
  checks.push(...[describeTests(evidence?.checks ?? [])].filter((line) => line !== undefined));
  const change = evidence?.sinceApproval ?? evidence;
  const files = (change?.files ?? []).map(
    ({ status, path, added, removed }) => `${status.padEnd(8)}  ${oneLine(path, 200)}  +${added} -${removed}`,
  );
  const onApproval =
    gate?.kind === 'approval' && evidence?.destination
      ? [`If approved, it is ${printable(evidence.destination)}.`]
      : [];
  return [
    ...section('Prompt', prompt === undefined || prompt === task.title ? [] : [printable(clip(prompt, 2000))]),
    ...(evidence?.commit && change
      ? section(
          `Commit ${evidence.commit.slice(0, 10)}${change === evidence ? '' : ', since it was approved'}: ${describeStat(change.stat)}`,
          files.length > 0 ? files : ['No file differs.'],
        )
      : []),
    ...section(`Proposed by ${printable(task.change?.proposer ?? '')}`, task.change?.summary.map(printable) ?? []),
    ...section(
      'Steps',
      task.change?.steps.map(
        (step, index) => `${index < (task.change?.applied ?? 0) ? 'applied' : 'to come'}  ${printable(step)}`,
      ) ?? [],
    ),
    ...(gate ? directionsIn(task.audit) : []).flatMap(({ title, note, comments }) =>
      section(printable(title), [
        ...(note === undefined ? [] : quoted(note)),
        ...comments.map(({ path, line, text }) => oneLine(`${path}:${line}: ${text}`, 2200)),
      ]),
    ),
    ...section(
      "In the agent's words",
      task.summary === null || task.summary === task.question?.text ? [] : quoted(task.summary),
    ),
    ...section('The agent asks', task.question ? questionLines(task.question) : []),
    ...section('Checks', checks),
    ...replayOf(task),
    ...section(
      'Review',
      [
        ...(opinion?.verdict === 'pass' ? [`${opinion.agent} passed it: ${opinion.summary}`] : []),
        ...(evidence?.findings ?? []).map(({ message }) => message),
      ].map(printable),
    ),
    ...section(
      'Result',
      result === null
        ? []
        : [printable(clip(typeof result === 'string' ? result : JSON.stringify(result, null, 2), 4000))],
    ),
    ...section(
      'Diagnosis',
      diagnosis ? [diagnosis.summary, ...diagnosis.evidence, `Remedy: ${diagnosis.remedy}`].map(printable) : [],
    ),
    ...section(
      'Gate',
      gate
        ? [
            `${gate.kind} ${gate.number}, risk ${gate.risk}, digest ${gate.digest}`,
            printable(gate.reason),
            ...(gate.approvals ? [`Approved so far by ${gate.approvals.join(', ')}.`] : []),
            ...onApproval,
          ]
        : [],
    ),
  ];
}

export function headingOf({
  id,
  title,
  status,
  stage,
  waitingFor,
  error,
  spend,
  repo,
  labels,
  generation,
  link,
  task,
  pullRequest,
  submittedBy,
  submitter,
  change,
  plan,
  doing,
}: TaskDetails): string[] {
  const facts = {
    Status: `${style(STATUS_STYLE[status], status)}${stage === 'done' ? '' : `, at ${stage}`}`,
    Awaits: waitingFor && printable(waitingFor),
    Now: doing && oneLine(doing, 200),
    Error: error && `${error.code}: ${oneLine(error.message, 400)}`,
    Repo: repo,
    Remote: plan?.repo?.remote && printable(plan.repo.remote),
    After: task?.after?.join(', '),
    PR: pullRequest && printable(pullRequest.url),
    Labels: printable(labels.join(', ')),
    By: printable(submittedBy ?? submitter ?? ''),
    Spent: change ? null : formatSpend(spend),
    'Web UI': link,
  };
  return [
    `${style('bold', id)}${generation > 1 ? ` (generation ${generation})` : ''}  ${printable(title)}`,
    ...Object.entries(facts).flatMap(([name, value]) => (value ? [`  ${name.padEnd(6)}  ${value}`] : [])),
  ];
}

export function historyOf({ attempts, refusals, audit }: TaskDetails): string[] {
  const rows = attempts.map(({ number, agent, outcome, spend, nextDelayMs, error }) => [
    String(number),
    agent,
    outcome,
    formatMs(spend.timeMs),
    spend.usd === null ? '-' : formatUsd(spend.usd),
    nextDelayMs === null ? '-' : formatMs(nextDelayMs),
    error ? `${error.code}: ${error.message}` : '',
  ]);
  const trail = audit.map(({ at, role, message }) => [new Date(at).toTimeString().slice(0, 8), role, message]);
  return [
    ...section(
      'Attempts',
      rows.length > 0 ? table(['#', 'AGENT', 'OUTCOME', 'TOOK', 'COST', 'BACKOFF', 'ERROR'], rows, 2) : [],
    ),
    ...section(
      'Refused',
      refusals.map(({ signal, message }) => printable(`${signal}: ${message}`)),
    ),
    ...section('Trail', trail.length > 0 ? table(['TIME', 'ROLE', 'WHAT'], trail, 2) : []),
  ];
}

/** Recent history under the policy in force and under the one that a change proposes. */
export function replayOf({ change }: TaskDetails): string[] {
  const { summary, measures = [] } = change?.replay ?? {};
  const rows = measures.map(({ name, before, after }) => [name, before, after]);
  return section(
    'Replay',
    summary ? [summary, ...(rows.length > 0 ? table(['', 'IN FORCE', 'PROPOSED'], rows, 2) : [])] : [],
  );
}
