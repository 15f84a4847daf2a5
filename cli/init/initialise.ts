import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { git } from '../../activities/adapters/git/git.js';
import { isFree } from '../../activities/adapters/network/ports.js';
import { findProgram } from '../../activities/adapters/process/environment.js';
import { CONFIG_NAME } from '../../client/config/config.js';
import { systemCodeOf } from '../../core/util/errors.js';
import { isRecord, tryParseJson } from '../../core/util/json.js';
import { AGENTS_MD, configText, type FoundRepo, KNOWN_AGENTS } from './templates.js';

export interface Initialised {
  written: string[];
  kept: string[];
  repo: string | null;
  agents: string[];
  notes: string[];
}

export async function initialise(cwd: string, configPath?: string): Promise<Initialised> {
  const root = await ask(cwd, ['rev-parse', '--show-toplevel']);
  const file = configPath === undefined ? join(root ?? cwd, CONFIG_NAME) : resolve(configPath);
  const repo = root === undefined ? undefined : await describeRepo(root, dirname(file));
  const found = KNOWN_AGENTS.filter(({ program }) => findProgram(program));
  const agents = found.map(({ program }) => program);
  const known = new Intl.ListFormat('en-GB').format(KNOWN_AGENTS.map(({ program }) => program));

  const done: Initialised = { written: [], kept: [], repo: repo?.name ?? null, agents, notes: [] };
  const files = { [file]: configText(found, repo, await portOffset()), [join(root ?? cwd, 'AGENTS.md')]: AGENTS_MD };
  for (const [path, text] of Object.entries(files)) {
    try {
      await writeFile(path, text, { flag: 'wx' });
      done.written.push(path);
    } catch (error) {
      if (systemCodeOf(error) !== 'EEXIST') throw error;
      done.kept.push(path);
    }
  }
  const notes = [
    done.written.includes(file) &&
      agents.length === 0 &&
      `None of ${known} is on PATH. The one agent in the file only echoes its input: replace it.`,
    done.written.includes(file) &&
      !repo &&
      'This is not a git repository, so the file has none. Add one under repos for code tasks.',
    done.written.includes(file) && repo?.checks.length === 0 && 'No test command was found. Add yours under checks.',
    repo &&
      done.written.some((path) => path !== file) &&
      'Commit yardmaster.yaml and AGENTS.md: agents work on a clone, and see only what is committed.',
  ];
  return { ...done, notes: notes.filter((note) => typeof note === 'string') };
}

/** A second project gets ports of its own, or its commands would reach the first one's server. */
async function portOffset(): Promise<number> {
  for (let offset = 0; offset < 20; offset++)
    if ((await isFree(7233 + offset)) && (await isFree(8233 + offset))) return offset;
  return 0;
}

function ask(cwd: string, args: string[]): Promise<string | undefined> {
  return git(args, { cwd }).then(
    ({ stdout }) => stdout.trim() || undefined,
    () => undefined,
  );
}

async function describeRepo(root: string, configDir: string): Promise<FoundRepo> {
  const name =
    basename(root)
      .replace(/[^\w-]+/g, '-')
      .replace(/^[^A-Za-z]+/, '')
      .slice(0, 48) || 'repo';
  const branch = (await ask(root, ['symbolic-ref', '--short', 'HEAD'])) ?? 'main';
  const path = relative(configDir, root);
  return { name, url: path === '' ? '.' : path.startsWith('..') ? path : `./${path}`, branch, ...commandsOf(root) };
}

function commandsOf(root: string): Pick<FoundRepo, 'setup' | 'checks'> {
  const has = (name: string): boolean => existsSync(join(root, name));
  const read = (name: string): string => (has(name) ? readFileSync(join(root, name), 'utf8') : '');
  const manifest = tryParseJson(read('package.json'));
  const test = isRecord(manifest) && isRecord(manifest.scripts) ? manifest.scripts.test : undefined;
  if (isRecord(manifest) && typeof test === 'string' && !test.includes('no test specified')) {
    if (has('pnpm-lock.yaml')) return { setup: 'pnpm install --frozen-lockfile', checks: ['pnpm test'] };
    if (has('yarn.lock')) return { setup: 'yarn install --frozen-lockfile', checks: ['yarn test'] };
    if (has('package-lock.json')) return { setup: 'npm ci', checks: ['npm test'] };
    return {
      setup: manifest.dependencies || manifest.devDependencies ? 'npm install' : undefined,
      checks: ['npm test'],
    };
  }
  if (has('Cargo.toml')) return { checks: ['cargo test'] };
  if (has('go.mod')) return { checks: ['go test ./...'] };
  if (/^test:/m.test(read('Makefile'))) return { checks: ['make test'] };
  return { checks: has('pytest.ini') || read('pyproject.toml').includes('pytest') ? ['python -m pytest'] : [] };
}
