import { InputError, messageOf } from '../core/errors.js';
import { isRecord, tryParseJson } from '../core/json.js';
import type { Draft } from './submit.js';
import { decodeText } from './text-file.js';

export const MAX_TASKS_PER_FILE = 100_000;

/** Reads JSON (a task, a list of them, or `{ "tasks": [...] }`) or JSON Lines. The content decides, not the name. */
export function readTaskFile(bytes: Uint8Array, source: string): Draft[] {
  const text = decodeText(bytes, source);
  const whole = tryParseJson(text);
  const drafts = whole === undefined ? fromLines(text, source) : fromDocument(whole, source);
  if (drafts.length === 0) throw new InputError('no_tasks', `${source} holds no tasks.`);
  if (drafts.length > MAX_TASKS_PER_FILE) {
    throw new InputError(
      'too_many_tasks',
      `${source} holds ${drafts.length} tasks, and the limit is 100,000. Split it.`,
    );
  }
  return drafts;
}

function fromDocument(document: unknown, source: string): Draft[] {
  const tasks = isRecord(document) && 'tasks' in document ? document.tasks : document;
  if (!Array.isArray(tasks)) return [{ input: document, where: source }];
  return tasks.map((input: unknown, index) => ({ input, where: `${source}, task ${index + 1}` }));
}

function fromLines(text: string, source: string): Draft[] {
  const lines = text.split(/\r\n?|\n/).map((line, index) => ({ line: line.trim(), where: `${source}:${index + 1}` }));
  const filled = lines.filter(({ line }) => line !== '');
  const drafts = filled.map(({ line, where }) => ({ input: tryParseJson(line), line, where }));
  const broken = drafts.filter(({ input }) => input === undefined);
  if (broken.length === 0) return drafts;
  // One document that is spread over many lines has one fault, not one on every line.
  const isOneDocument = /^\[|^\{$/.test(filled[0]?.line ?? '') || broken.length === drafts.length;
  const faults = isOneDocument
    ? [syntaxFault(text, source, true)]
    : broken.slice(0, 50).map(({ line, where }) => syntaxFault(line, where, false));
  throw new InputError(
    'invalid_json',
    [...faults, 'The file has to be JSON or JSON Lines. Nothing was submitted.'].join('\n'),
  );
}

function syntaxFault(text: string, where: string, addLine: boolean): string {
  try {
    JSON.parse(text);
    return where;
  } catch (error) {
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const line = addLine && position ? `:${text.slice(0, Number(position)).split('\n').length}` : '';
    return `${where}${line}: ${messageOf(error).replace(/\s+/g, ' ')}`;
  }
}
