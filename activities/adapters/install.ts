/** Where Yardmaster keeps the programs that it installs for itself, and how it gets them from conda-forge. */
import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from './process/environment.js';

export function cacheDir(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'yardmaster');
}

export function findConda(): string | undefined {
  return ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name)).find(Boolean);
}

/** `spec` is `NAME=VERSION`. The programs are then in `PREFIX/bin`. */
export async function installFromCondaForge(conda: string, spec: string, prefix: string): Promise<void> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await promisify(execFile)(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec], {
    timeout: 600_000,
  });
}
