import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';

/**
 * Starts a small process that outlives this one and then ends every process tagged with `owner`. It waits on a pipe,
 * which the kernel closes however this process dies, SIGKILL included.
 */
export function startReaper(owner: string): void {
  const main = fileURLToPath(new URL('./reaper-main.js', import.meta.url));
  const child = spawn(process.execPath, [main, owner], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH },
  });
  child.unref();
  if (child.stdin instanceof Socket) child.stdin.unref();
}
