import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';

export const ROOT = new URL('../../', import.meta.url);
const SOURCE = ['core', 'ledger', 'workflows', 'activities', 'client', 'workers', 'console', 'cli'];

export const read = (path) => readFileSync(new URL(path, ROOT), 'utf8');
/** What the code cannot say by itself. Each page fails if one of these and the code disagree on what there is. */
export const meanings = (name) => parse(read(`scripts/reference/${name}.yaml`));

export const code = (text) => `\`${text}\``;
export const codes = (texts) => texts.map(code).join(', ');
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll(/<(?=\w)/g, '\\<');

export function table(header, rows) {
  const line = (cells) => `| ${cells.map((cell = '') => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(header), line(header.map(() => '---')), ...rows.map(line)].join('\n');
}

export function sourceText() {
  const files = SOURCE.flatMap((folder) =>
    readdirSync(new URL(folder, ROOT), { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`),
  );
  return files
    .filter((name) => name.endsWith('.ts') && !name.includes('/simulation/'))
    .map(read)
    .join('\n');
}

export function mustAgree(file, inCode, described, isInCode = (name) => inCode.includes(name)) {
  const missing = [...new Set(inCode)].filter((name) => !described.includes(name));
  const stale = described.filter((name) => !isInCode(name));
  if (missing.length + stale.length === 0) return;
  const lines = [missing[0] && `Add: ${missing.join(', ')}`, stale[0] && `Remove: ${stale.join(', ')}`];
  throw new Error(`scripts/reference/${file}.yaml is out of date. ${lines.filter(Boolean).join('. ')}`);
}
