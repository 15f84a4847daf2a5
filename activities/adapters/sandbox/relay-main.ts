/**
 * The first process in a sandbox: `relay SOCKET PROGRAM ARGS...`. It runs the program, and passes connections to the
 * sandbox's own loopback port on to the worker's proxy. It imports nothing of Yardmaster's, as it is mounted alone.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { constants } from 'node:os';

const [socket = '', program = '', ...args] = process.argv.slice(2);
const env = { ...process.env };

if (socket !== '') {
  const server = createServer((inside) => {
    const outside = connect(socket);
    inside
      .on('error', () => outside.destroy())
      .pipe(outside.on('error', () => inside.destroy()))
      .pipe(inside);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = server.address();
  const url = `http://127.0.0.1:${typeof address === 'object' ? address?.port : ''}`;
  Object.assign(env, {
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    http_proxy: url,
    https_proxy: url,
    NO_PROXY: '',
    no_proxy: '',
    NODE_USE_ENV_PROXY: '1',
  });
}

spawn(program, args, { env, stdio: 'inherit' })
  .on('error', (error) => {
    console.error(
      `${error.message}. In a sandbox, a program outside the system's folders has to be under sandbox.read.`,
    );
    process.exit(127);
  })
  .on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal ?? 'SIGKILL']));
