// What the sandbox adds to an attempt: the same tasks on two pools, one on the defaults and one with `sandbox: false`.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { interleaved, median, ratio, times } from './measure.mjs';
import { withPool } from './pool.mjs';

const TASKS = 10;

const project = (settings) => (dir) => {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=b', '-c', 'user.email=b@localhost', ...args], { cwd: join(dir, 'shop') });
  mkdirSync(join(dir, 'shop'));
  git('init', '--quiet', '--initial-branch=main');
  git('commit', '--quiet', '--allow-empty', '--message', 'Open the shop');
  return {
    agents: { edit: { kind: 'command', run: ['touch', 'a.txt'] } },
    repos: { shop: { url: './shop' } },
    ...settings,
  };
};

/** One after another, so that an attempt has the machine to itself. */
async function attemptsOn(yard, count) {
  const took = [];
  for (const task of times(count, () => ({ repo: 'shop', prompt: 'Edit' }))) {
    const { status, attempts } = await (await yard.submit(task)).wait();
    if (status !== 'awaiting-approval') throw new Error(`A task ended as ${status}.`);
    took.push(Date.parse(attempts[0].endedAt) - Date.parse(attempts[0].startedAt));
  }
  return median(took);
}

export function confinement() {
  return withPool(project({}), (on) =>
    withPool(project({ sandbox: false }), async (off) => {
      const first = [await attemptsOn(on, 1), await attemptsOn(off, 1)];
      const { confined, open } = await interleaved(7, {
        confined: () => attemptsOn(on, TASKS),
        open: () => attemptsOn(off, TASKS),
      });
      const row = (name, [ours, theirs], target) => [
        name,
        `${ours} ms`,
        `${theirs} ms, \`sandbox: false\``,
        `${ours - theirs} ms more, ${ratio(ours, theirs)}`,
        target,
      ];
      return [row('A confined attempt', [confined, open], '50 ms more, or less'), row("A slot's first one", first, '')];
    }),
  );
}
