import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { describeFault, type Fault, parseWith } from '../../core/schemas/common.js';
import { type Config, configSchema, holdsPolicy, policyIn } from '../../core/schemas/config.js';
import { InputError, messageOf, systemCodeOf } from '../../core/util/errors.js';
import { withAbsolutePaths } from './config-paths.js';
import { readText, withYamlHint } from './text-file.js';

export const CONFIG_NAME = 'yardmaster.yaml';

/** The given path, else `YARDMASTER_CONFIG`, else the nearest `yardmaster.yaml` from the current folder upward. */
export function findConfig(given?: string): string | undefined {
  const named = given ?? process.env.YARDMASTER_CONFIG;
  if (named) return resolve(named);
  for (let dir = process.cwd(); ; dir = dirname(dir)) {
    if (existsSync(join(dir, CONFIG_NAME))) return join(dir, CONFIG_NAME);
    if (dir === dirname(dir)) return undefined;
  }
}

export function loadConfig(given?: string, note: (message: string) => void = () => {}): Config {
  const found = findConfig(given);
  if (found === undefined) {
    const fix = 'Run yardmaster init or yardmaster join to write one, or name one with --config.';
    throw new InputError('no_config', `There is no ${CONFIG_NAME} in ${process.cwd()} or above it. ${fix}`);
  }
  const text = readText(readConfig(found), found, note);
  // Reached through a link or not, one file has one default data folder.
  return parseConfig(text, join(realpathSync(dirname(found)), found.slice(dirname(found).length)));
}

function readConfig(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    const why = systemCodeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new InputError('no_config', `Cannot read the configuration ${file}: ${why}.`);
  }
}

export function parseConfig(text: string, file: string): Config {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const refuse = (faults: [offset: number, message: string][]): InputError => {
    const lines = faults
      .toSorted(([a], [b]) => a - b)
      .map(([offset, message]) => {
        const { line, col } = lineCounter.linePos(offset);
        return `${file}:${line}:${col}: ${message}`;
      });
    return new InputError('invalid_config', lines.join('\n'));
  };

  // After the first syntax error, the others are mostly its echoes.
  const [syntax] = [...document.errors, ...document.warnings];
  if (syntax) throw refuse([[syntax.pos[0], withYamlHint(syntax.message, text)]]);
  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch (error) {
    throw refuse([[0, `${messageOf(error)}. A value that begins with * needs quotes.`]]);
  }

  const { value, faults } = parseWith(configSchema, data);
  if (faults) throw refuse(faults.map((fault) => [offsetOf(document, fault), describeFault(fault)]));
  // A file with no policy at least names the pool that has one.
  if (!holdsPolicy(value) && !document.has('pool') && !document.has('server'))
    throw refuse([[0, 'agents: needs at least one agent']]);
  return { ...withAbsolutePaths(value, file), file, policy: policyIn(value), holdsPolicy: holdsPolicy(value) };
}

/** Where the key stands, or for a missing one, the nearest key above it. */
function offsetOf(document: Document, { path }: Fault): number {
  for (let depth = path.length; depth > 0; depth--) {
    const parent = document.getIn(path.slice(0, depth - 1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[depth - 1])?.key
      : document.getIn(path.slice(0, depth), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return 0;
}
