import { copyFile, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Work } from '../../../core/evidence.js';
import { Semaphore } from '../semaphore.js';
import type { Clone } from './clone.js';
import { fieldsOf, git, type GitResult } from './git.js';

/** Where a worktree's edits are saved. It is written down, so that another process can save them after a crash. */
export interface Owner {
  format: 1;
  repo: string;
  task: string;
  key: string;
  base: string;
  message: string;
}

/**
 * A checkout in `DIR/tree`. It is a small repository of its own that borrows the private clone's objects, so whatever
 * an agent does with git stays inside it. Yardmaster reads its files through an index kept outside, in `DIR/index`.
 */
export class Worktree {
  readonly path: string;
  private readonly saves = new Semaphore(1);
  private saved: { tree: string; work: Work } | undefined;

  constructor(
    private readonly clone: Clone,
    private readonly dir: string,
  ) {
    this.path = join(dir, 'tree');
  }

  static async ownerOf(dir: string): Promise<Owner | undefined> {
    return readFile(join(dir, 'owner.json'), 'utf8')
      .then<Owner>(JSON.parse)
      .catch(() => undefined);
  }

  async checkOut(commit: string): Promise<void> {
    const dotGit = join(this.path, '.git');
    await this.run(['read-tree', '-u', '--reset', commit]);
    await git(['init', '--quiet', '--template='], { cwd: this.path });
    await writeFile(join(dotGit, 'objects/info/alternates'), `${join(this.clone.dir, 'objects')}\n`);
    await writeFile(join(dotGit, 'HEAD'), `${commit}\n`);
    await copyFile(join(this.dir, 'index'), join(dotGit, 'index'));
  }

  /** What `setup` has made or changed is not the agent's work, even if the repository forgets to ignore it. */
  async disownSetup(): Promise<void> {
    const made = fieldsOf(
      (await this.run(['ls-files', '-z', '--others', '--exclude-standard', '--directory', '--no-empty-directory']))
        .stdout,
    );
    const patterns = made.map((path) => `/${path.replace(/[\\*?[ ]/g, '\\$&').replaceAll('\n', '?')}\n`);
    await writeFile(join(this.dir, 'excludes'), patterns.join(''));
    await this.run(['checkout-index', '--all', '--force', '--index']);
  }

  /** From here on, the worktree's files count as work. */
  async begin(owner: Owner): Promise<void> {
    await writeFile(join(this.dir, 'owner.json'), JSON.stringify(owner));
  }

  /** Commits the files as they are, while the agent runs or after it, as one commit on the base. */
  save({ task, key, base, message }: Owner): Promise<{ work: Work; changed: boolean }> {
    return this.saves.run(async () => {
      await this.run(['add', '--all']);
      const tree = (await this.run(['write-tree'])).stdout.trim();
      if (this.saved?.tree === tree) return { work: this.saved.work, changed: false };
      const work = await this.clone.keep(task, { commit: await this.clone.commit(tree, [base], message), base, key });
      this.saved = { tree, work };
      return { work, changed: true };
    });
  }

  /** Saves what an attempt left when its worker died. */
  async salvage(owner: Owner): Promise<Work> {
    await rm(join(this.dir, 'index.lock'), { force: true });
    return (await this.save(owner)).work;
  }

  private run(args: readonly string[]): Promise<GitResult> {
    const env = {
      GIT_INDEX_FILE: join(this.dir, 'index'),
      GIT_WORK_TREE: this.path,
    };
    const settings = ['-c', `core.excludesFile=${join(this.dir, 'excludes')}`, '-c', 'core.splitIndex=false'];
    return this.clone.run([...settings, ...args], { cwd: this.path, env });
  }
}
