import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { CLI, type Where } from './cli.js';
import { need } from './programs.js';

/** Runs the CLI on a real pseudo-terminal. */
export function atTerminal(args: string[], { cwd, env }: Where) {
  const line = [process.execPath, CLI, ...args].map((word) => `'${word}'`).join(' ');
  const child = spawn(need('script', 'apt-get install bsdutils'), ['-qec', line, '/dev/null'], {
    cwd,
    env: { ...env, NO_COLOR: '1' },
  });
  onTestFinished(() => void child.kill());
  let unread = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (unread += text));
  const closed = once(child, 'close');
  return {
    /** Waits for a question, answers it, and returns what was shown since the last answer. */
    async answer(question: string, reply: string) {
      await expect.poll(() => unread).toContain(question);
      const shown = unread;
      unread = '';
      child.stdin.write(`${reply}\n`);
      return shown;
    },
    ended: async () => ({ code: (await closed)[0], shown: unread }),
  };
}
