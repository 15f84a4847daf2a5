/** What `plan`, `simulate` and `report` share: task files, and a period of the ledger. */
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option } from '@commander-js/extra-typings';
import pMap from 'p-map';
import type { Scope } from '../../core/analysis/report/report.js';
import { instantFault } from '../../core/scheduling/reschedule.js';
import type { Config } from '../../core/schemas/config.js';
import type { AdmittedTask } from '../../core/task/assignment.js';
import { isoTime, toMs } from '../../core/util/duration.js';
import { InputError } from '../../core/util/errors.js';
import { plural } from '../../core/util/text.js';
import { collect, duration } from '../context.js';
import { say } from '../output.js';
import { INCLUDE_DONE, readDrafts } from '../tasks/task-options.js';

export interface FileOptions {
  repo?: string;
  estimate?: string;
  map?: string[];
  includeDone?: boolean;
  handover?: number;
}

export interface PeriodOptions {
  since?: string;
  until?: string;
  label?: string[];
}

const moment =
  (option: string) =>
  (text: string): string => {
    if (!/^\d{4}-/.test(text)) return isoTime(Date.now() - toMs(duration(option)(text)));
    const fault = instantFault(text);
    if (fault) throw new InputError('invalid_time', `${option}: ${fault}.`);
    return isoTime(Date.parse(text));
  };

interface Extensible {
  addOption(option: Option<string>): unknown;
}

function add(
  command: Extensible,
  group: string,
  options: [flags: string, text: string, parse?: (text: string, earlier?: string[]) => unknown][],
): void {
  for (const [flags, text, parse] of options) {
    const option = new Option<string>(flags, text);
    if (parse)
      option.argParser((value, earlier: unknown) => parse(value, Array.isArray(earlier) ? earlier : undefined));
    option.helpGroup(group);
    command.addOption(option);
  }
}

export function addFileOptions(command: Extensible): void {
  add(command, 'Task files:', [
    ['--repo <name>', 'the repository of tasks that name none'],
    ['--estimate <duration>', 'the estimate of tasks that have none', duration('--estimate')],
    ['--map <field=column>', "take a field from one of the files' columns; can be repeated", collect],
    [...INCLUDE_DONE],
    [
      '--handover <duration>',
      'how long a slot takes to change hands (default: 0s, or as measured)',
      (text) => toMs(duration('--handover')(text)),
    ],
  ]);
}

export function addPeriodOptions(command: Extensible): void {
  add(command, 'The ledger:', [
    [
      '--since <time>',
      'a time, or a duration before now (default: 1d, unless --label or --until is given)',
      moment('--since'),
    ],
    ['--until <time>', 'a time, or a duration before now', moment('--until')],
    ['--label <label>', 'only tasks with this label; can be repeated', collect],
  ]);
}

/** A task without an id is named by where it stands. */
export async function readTaskFiles(
  patterns: readonly string[],
  { repo, estimate, map, includeDone }: FileOptions,
): Promise<{ files: string[]; tasks: AdmittedTask[] }> {
  const { globSync } = await import('tinyglobby');
  const { checkDrafts, withDefaults } = await import('../../client/tasks/drafts.js');
  const matches = patterns.map((pattern) => {
    const isFolder = statSync(pattern, { throwIfNoEntry: false })?.isDirectory();
    if (isFolder)
      throw new InputError(
        'unreadable_file',
        `${pattern} is a folder. Name its task files, as in '${pattern.replace(/\/$/, '')}/*.jsonl'.`,
      );
    const found =
      pattern === '-' || existsSync(pattern) ? [pattern] : globSync(pattern, { expandDirectories: false }).toSorted();
    if (found.length === 0)
      throw new InputError(
        'no_tasks',
        `0 files matched ${pattern}. Name a file of tasks, or a glob such as 'tasks/*.jsonl'.`,
      );
    return found;
  });
  const files = [...new Map(matches.flat().map((file) => [resolve(file), file])).values()];
  say(`${plural(files.length, 'file')} matched.`);
  const read = await pMap(files, (file) => readDrafts(file, { map, includeDone }), { concurrency: 1 });
  const drafts = read.flat().map((draft) => withDefaults(draft, { repo, estimate }));
  const named = checkDrafts(drafts, undefined, undefined, '').map((task, index) => ({
    ...task,
    id: task.id ?? `${drafts[index]?.where} (${index + 1})`,
  }));
  return { files, tasks: [...new Map(named.map((task) => [task.id, task])).values()] };
}

export function scopeOf({ pool }: Pick<Config, 'pool'>, { since, until, label: labels = [] }: PeriodOptions): Scope {
  const from = since ?? (labels.length > 0 || until ? undefined : moment('--since')('1d'));
  if (from && until && from >= until)
    throw new InputError('invalid_time', `--since (${from}) is not before --until (${until}).`);
  return { pool, since: from ?? null, until: until ?? null, labels };
}

export function needAgents({ agents, file }: Config): void {
  if (Object.keys(agents).length > 0) return;
  throw new InputError('no_agents', `Which agents do the work? ${file} has none. Add them under agents.`);
}
