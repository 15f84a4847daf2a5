/** What the commands share: the global options, and the way to a pool. */
import type { Command } from '@commander-js/extra-typings';
import type { Session } from '../client/connection/session.js';
import type { Yard } from '../client/index.js';
import type { Config } from '../core/schemas/config.js';
import { parseStatus } from '../core/task/states.js';
import type { TaskSummary } from '../core/task/view.js';
import { type Duration, durationFault } from '../core/util/duration.js';
import { InputError } from '../core/util/errors.js';
import { printJson, printLines, say } from './output.js';
import type { LedgerLine } from './security/ledger-line.js';

export type Program = Command<[], { config?: string; key?: string; json?: true }>;

export const DECIDER = ['--by <name>', 'who decides (default: the current user)'] as const;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  yardmaster ${line}`).join('\n')}`;
}

/** For an option that can be given several times. */
export function collect(value: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), value];
}

export function positiveNumber(option: string): (text: string) => number {
  return (text) => {
    if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
    throw new InputError('invalid_number', `${option}: "${text}" is not a positive number.`);
  };
}

export function duration(option: string): (text: string) => Duration {
  return (text) => {
    const fault = durationFault(text);
    if (fault) throw new InputError('invalid_duration', `${option}: ${fault}.`);
    return text;
  };
}

export async function configOf(program: Program): Promise<Config> {
  const { loadConfig } = await import('../client/config/config.js');
  return loadConfig(program.opts().config, say);
}

/** Through a tunnel of its own, on a machine that has joined another. */
export async function sessionOf(program: { opts(): { config?: string; key?: string } }): Promise<Session> {
  const { openSession } = await import('../client/connection/open.js');
  return openSession(program.opts(), async (server) =>
    (await import('../workers/server/tunnel.js')).tunnelToPool(server, say),
  );
}

export async function withYard(program: Program, work: (yard: Yard) => Promise<void>): Promise<void> {
  const library = await import('../client/index.js');
  const { tellingTroubles } = await import('./troubles.js');
  const yard = new library.Yard(await sessionOf(program));
  await tellingTroubles(yard, () => work(yard)).finally(() => yard.close());
}

export async function withLedgerLine<T>(program: Program, work: (line: LedgerLine) => Promise<T>): Promise<T> {
  return (await import('./security/ledger-line.js')).withLineTo(program.opts(), () => sessionOf(program), work);
}

/** Prints a command's result: as JSON, or as lines for a person. */
export function answer(program: Program, result: object, lines: () => (string | false | null | undefined)[]): void {
  if (program.opts().json) printJson(result);
  else printLines(lines());
}

/** The tasks that a command names, or else those that its `--status` and `--label` select. */
export async function selectTasks(
  yard: Yard,
  ids: string[],
  { status, label: labels }: { status?: string; label?: string[] },
  wanted: (task: TaskSummary) => boolean = () => true,
): Promise<string[]> {
  const selects = status !== undefined || labels !== undefined;
  if (selects === ids.length > 0)
    throw new InputError(
      'usage',
      'Name tasks by id, or select them with --status or --label; not both, and not neither.',
    );
  if (!selects) return [...new Set(ids)];
  const tasks = await yard.listAll({ status: status === undefined ? undefined : parseStatus(status), labels });
  return tasks.filter((task) => wanted(task)).map(({ id }) => id);
}
