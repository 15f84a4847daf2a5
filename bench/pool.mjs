import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { freePorts } from '../dist/activities/adapters/network/ports.js';
import { connect } from '../dist/client/index.js';
import pMap from 'p-map';
import { times } from './measure.mjs';

export const CLI = new URL('../dist/cli/main.js', import.meta.url);
const ENV = { ...process.env, TEMPORAL_ADDRESS: '', YARDMASTER_CONFIG: '' };

/** A command's JSON. A task that fails is a result, and only an error is thrown. */
async function askCli(cwd, args) {
  const options = { cwd, env: ENV, maxBuffer: 2 ** 28 };
  const stdout = await new Promise((resolve) => {
    execFile(process.execPath, [fileURLToPath(CLI), ...args, '--json'], options, (_, text) => resolve(text));
  });
  const answer = JSON.parse(stdout);
  if (answer.error) throw new Error(`yardmaster ${args.join(' ')}: ${answer.error.message}`);
  return answer;
}

/** Runs `work` from the moment that a Node.js script first prints something. */
export async function withProcess(script, args, work) {
  const child = spawn(process.execPath, [fileURLToPath(script), ...args], {
    env: ENV,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  try {
    await Promise.race([once(child.stdout, 'data'), exited.then(() => Promise.reject(new Error(`${script} ended.`)))]);
    return await work(child);
  } finally {
    child.kill();
    await exited;
  }
}

/** Runs `work` on a pool with an embedded server of its own. `configure` is given its folder. */
export async function withPool(configure, work) {
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-bench-'));
  const [port, uiPort, consolePort] = await freePorts(3);
  const address = `127.0.0.1:${port}`;
  const config = join(dir, 'yardmaster.yaml');
  // A task that fails then ends, and so does the benchmark.
  const settings = {
    dataDir: 'data',
    escalation: { timeout: '0s' },
    server: { port, uiPort, consolePort },
    ...(await configure(dir)),
  };
  writeFileSync(config, JSON.stringify(settings));
  return withProcess(CLI, ['up', '--config', config], async ({ pid }) => {
    const yard = await connect({ config, address });
    const temporal = new Client({ connection: await Connection.connect({ address }) });
    while ((await yard.fleet()).agents.some(({ worker }) => worker === null)) await sleep(100);
    const cli = (...args) => askCli(dir, args);
    return work(yard, { config, settings, dir, address, temporal, pid, cli }).finally(() =>
      Promise.all([yard.close(), temporal.connection.close()]),
    );
  }).finally(() => rmSync(dir, { recursive: true }));
}

/** Submits the tasks, and waits for their ends as the bare baseline does. It throws unless all have succeeded. */
export async function runTasks(yard, { temporal }, tasks) {
  return pMap(
    await yard.submitAll(tasks),
    async ({ id }) => {
      const view = await temporal.workflow.getHandle(`${yard.pool}/task/${id}`).result();
      if (view.status !== 'succeeded') throw new Error(`${id} ended as ${view.status}.`);
      return view;
    },
    { concurrency: 4 },
  );
}

/** A pool with one agent of 20 slots that answers at once. `onJob` hears of each. */
export function withSink(work, onJob = () => {}) {
  return withService(onJob, (url) => withPool(() => ({ agents: { sink: { kind: 'http', url, capacity: 20 } } }), work));
}

export const ticks = (count) => times(count, () => ({ type: 'tick' }));

/** Runs `work` with the URL of a service for `http` agents. `answer` may give a status and headers. */
export async function withService(answer, work) {
  const server = createServer((request, response) => {
    void json(request)
      .then(answer)
      .then(({ status = 200, headers } = {}) => response.writeHead(status, headers).end('{}'));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return work(`http://127.0.0.1:${server.address().port}`).finally(() => server.close());
}
