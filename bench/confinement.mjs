// What the sandbox adds to an attempt: the same tasks on two pools, one on the defaults and one with `sandbox: false`.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { interleaved, ratio } from './measure.mjs';
import { withPool } from './pool.mjs';

const ROUNDS = 61;

const project = (settings) => (dir) => {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=b', '-c', 'user.email=b@localhost', ...args], { cwd: join(dir, 'shop') });
  mkdirSync(join(dir, 'shop'));
  git('init', '--quiet', '--initial-branch=main');
  git('commit', '--quiet', '--allow-empty', '--message', 'Open the shop');
  return {
    agents: { edit: { kind: 'command', run: ['touch', 'a.txt'] } },
    repos: { shop: { url: './shop', setup: 'true' } },
    ...settings,
  };
};

/** The milliseconds of one task's attempt, and of its agent's process alone, with the making of its sandbox. */
async function attemptOn(yard) {
  const { status, attempts } = await (await yard.submit({ repo: 'shop', prompt: 'Edit' })).wait();
  if (status !== 'awaiting-approval') throw new Error(`A task ended as ${status}.`);
  const [{ startedAt, endedAt, spend }] = attempts;
  return { attempt: Date.parse(endedAt) - Date.parse(startedAt), agent: spend.timeMs };
}

export function confinement() {
  return withPool(project({}), (on) =>
    withPool(project({ sandbox: false }), async (off) => {
      const first = [await attemptOn(on), await attemptOn(off)];
      const { confined, open } = await interleaved(ROUNDS, {
        confined: () => attemptOn(on),
        open: () => attemptOn(off),
      });
      const row = (name, ours, theirs, target = '') => [
        name,
        `${ours} ms`,
        `${theirs} ms, \`sandbox: false\``,
        `${ours - theirs} ms more, ${ratio(ours, theirs)}`,
        target,
      ];
      return [
        row('A confined attempt, with `setup`', confined.attempt, open.attempt, '50 ms more, or less'),
        row("Its agent's process", confined.agent, open.agent),
        row("A slot's first attempt", first[0].attempt, first[1].attempt),
      ];
    }),
  );
}
