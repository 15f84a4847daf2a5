/** Editing a person's configuration, with its comments and its style kept. */
import { readFileSync } from 'node:fs';
import { type Document, parseDocument } from 'yaml';
import { readText } from './text-file.js';

export const textOf = (file: string): string => readText(readFileSync(file), file, () => undefined);

export function edited(before: string, edit: (document: Document) => void): string {
  const document = parseDocument(before, { merge: true });
  edit(document);
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: /^[^#\n]*: [[{] /m.test(before) });
  return before.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text;
}
