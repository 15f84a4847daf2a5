import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@localhost',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@localhost',
};

export const gitIn = (cwd: string, ...args: string[]) =>
  execFileSync('git', args, { cwd, env: ENV, encoding: 'utf8', stdio: 'pipe' }).trim();

/** A user's repository, with `main` checked out. */
export class Repo {
  constructor(
    readonly dir: string,
    files: Record<string, string> = { 'README.md': 'A shop.\n' },
  ) {
    mkdirSync(dir, { recursive: true });
    this.git('init', '--initial-branch=main');
    this.commit(files);
  }

  git(...args: string[]) {
    return gitIn(this.dir, ...args);
  }

  write(files: Record<string, string>) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.dir, path)), { recursive: true });
      writeFileSync(join(this.dir, path), content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
    }
  }

  commit(files: Record<string, string>) {
    this.write(files);
    this.git('add', '--all');
    this.git('commit', '--message', `Write ${Object.keys(files).join(', ')}`);
    return this.head;
  }

  get head() {
    return this.git('rev-parse', 'main');
  }

  get refs() {
    return this.git('for-each-ref', '--format=%(refname)').split('\n');
  }

  /** The commits on main that Yardmaster made for a task. */
  commitsOf(task: string) {
    return this.git('log', 'main', '--format=%H', `--grep=^Yardmaster-Task: ${task}$`).split('\n').filter(Boolean);
  }
}
