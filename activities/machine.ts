import { randomBytes } from 'node:crypto';
import { availableParallelism, hostname } from 'node:os';
import { join } from 'node:path';
import { sha256 } from '../core/digest.js';
import { YardError } from '../core/errors.js';
import { entryOf } from '../core/json.js';
import { safeName } from '../core/names.js';
import type { Config } from '../core/schemas/config.js';
import { Clone } from './adapters/git/clone.js';
import { type Holder, holderOf } from './adapters/process/table.js';
import { endTree } from './adapters/process/tree.js';
import { Semaphore } from './adapters/semaphore.js';

/** What one worker process knows about the machine that it runs on, and where it keeps things there. */
export class Machine {
  /** Different for every start of a worker. */
  readonly id: string = `${process.pid}-${randomBytes(3).toString('hex')}@${hostname()}`;
  readonly holder: Holder = holderOf(process.pid);
  readonly checks: Semaphore;
  readonly dirs: { logs: string; worktrees: string; repos: string; journal: string };
  private readonly clones = new Map<string, Clone>();

  constructor(readonly config: Config) {
    const dir = (name: string): string => join(config.dataDir, 'pools', config.pool, name);
    this.dirs = { logs: dir('logs'), worktrees: dir('worktrees'), repos: dir('repos'), journal: dir('journal') };
    this.checks = new Semaphore(config.worker.checks ?? availableParallelism());
  }

  clone(repo: string): Clone {
    const settings = entryOf(this.config.repos, repo);
    if (!settings) {
      const message = `Worker ${this.id} has no repository "${repo}". Add it to ${this.config.file} and restart the worker.`;
      throw new YardError('repo_unknown', message);
    }
    const clone = this.clones.get(repo) ?? new Clone(join(this.dirs.repos, `${repo}.git`), this.config.pool, settings);
    this.clones.set(repo, clone);
    return clone;
  }

  workspaceOf(task: string, key: string): string {
    return join(this.dirs.worktrees, `${safeName(task)}@${key}`);
  }

  /** Marks processes as this worker's, for its reaper, and as one workspace's, for whoever takes that over. */
  tagFor(workspace: string): string {
    return `${this.id}/${sha256(workspace).slice(0, 16)}`;
  }

  /** Ends whatever still runs in a workspace, whichever worker started it. */
  async evict(workspace: string): Promise<void> {
    const mark = `/${sha256(workspace).slice(0, 16)}/`;
    await endTree({ hasTag: (tag) => tag.includes(mark) }, 0);
  }
}
