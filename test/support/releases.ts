import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheDir } from '../../activities/adapters/install.js';

/** The commit of each release that users may have running. */
export const RELEASES = ['61a5d07'];

/** Builds a release from git's history, once, into the cache folder. Returns its CLI. */
export function buildRelease(commit: string) {
  const dir = join(cacheDir(), `release-${commit}`);
  if (!existsSync(join(dir, 'built'))) {
    const root = fileURLToPath(new URL('../..', import.meta.url));
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(dir, { recursive: true });
    try {
      execFileSync('git', ['archive', '--output', join(dir, 'source.tar'), commit], { cwd: root });
    } catch (cause) {
      throw new Error(`This suite needs commit ${commit}. Get it with: git fetch --unshallow`, { cause });
    }
    execFileSync('tar', ['-xf', 'source.tar'], { cwd: dir });
    execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: dir });
    execFileSync('npm', ['run', 'build'], { cwd: dir });
    writeFileSync(join(dir, 'built'), '');
  }
  return join(dir, 'dist/cli/main.js');
}
