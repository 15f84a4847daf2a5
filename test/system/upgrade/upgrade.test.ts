/** A release leaves work of every kind unfinished, and today's code finishes it, on the same files. */
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import { loadConfig } from '../../../client/config/config.js';
import { createKeyFile, findSigner } from '../../../client/connection/keys.js';
import { readToken } from '../../../ledger/tables/tokens.js';
import { withLedger } from '../../../workers/ledger.js';
import { CLI } from '../../support/cli.js';
import { startConsole } from '../../support/console.js';
import { idlePool, type PoolSpec, TestPool } from '../../support/pool.js';
import { buildRelease, RELEASES } from '../../support/releases.js';
import { gitIn } from '../../support/repo.js';

const edit = (name: string) => ({ write: { [`${name}.txt`]: name } });

describe.each(RELEASES)('an upgrade from %s', (release) => {
  /** A pool with a server of its own, under that release. Its agent keeps records, by a setting that every release has. */
  async function oldPool(spec: PoolSpec) {
    const [port, uiPort, consolePort] = (await freePorts(3)) as [number, number, number];
    const alpha = { capacity: 2, capabilities: ['any'], sandbox: { write: ['./records'] } };
    const agents = { alpha, idle: { ...alpha, capabilities: ['idle'] } };
    const pool = new TestPool({ agents, server: { consolePort }, ...spec }, { port, uiPort });
    onTestFinished(() => pool.close());
    pool.program = buildRelease(release);
    await pool.start('up');
    await pool.connect();
    const json = async (...args: string[]) => (await pool.cli(...args, '--json')).json();
    const submit = async (id: string, task: object, ...steps: object[]) => {
      const line = JSON.stringify({ id, requires: ['any'], payload: { steps }, ...task });
      appendFileSync(join(pool.dir, `${id}.jsonl`), line);
      expect((await pool.cli('submit', '--file', `${id}.jsonl`)).code).toBe(0);
      return pool.yard.task(id);
    };
    const upgrade = async (how: 'stop' | 'kill') => {
      await pool.worker[how]();
      pool.program = CLI;
      return pool.start('up');
    };
    return { pool, json, submit, upgrade };
  }

  it.each(['stop', 'kill'] as const)(
    'finishes a task from each open state, and a change at its gate, after a %s',
    async (how) => {
      const { pool, json, submit, upgrade } = await oldPool({ repos: { shop: { shareWork: true } } });
      const repo = 'shop';
      const gated = await submit('gated', { repo }, edit('gated'));
      const escalated = await submit('escalated', { repo }, { ...edit('first'), exit: 65 }, edit('escalated'));
      const stacked = await submit('stacked', { repo, after: ['gated'] }, edit('stacked'));
      const blocked = await submit('blocked', { repo }, edit('blocked'));
      const digests = [(await gated.waitForGate()).digest, (await blocked.waitForGate()).digest];
      await escalated.waitForGate();
      await expect.poll(async () => (await stacked.show()).tested).not.toBeNull();
      pool.repo(repo).write({ 'README.md': 'Not committed' });
      await blocked.approve({ digest: digests[1]! });
      await expect.poll(async () => (await blocked.show()).waitingFor).toContain('clean working tree');
      const scheduled = await submit('scheduled', { delay: '1d' });
      await pool.cli('drain', 'idle');
      const queued = await submit('queued', { requires: ['idle'] });
      const running = await submit('running', { repo }, { ...edit('before'), hold: 'upgraded' }, edit('running'));
      await pool.held(running);
      appendFileSync(join(pool.dir, 'yardmaster.yaml'), 'gates: { remind: 1h }\n');
      const change = pool.yard.task((await json('policy', 'apply')).id);
      const { digest } = await change.waitForGate();
      const tasks = [scheduled, queued, running, gated, escalated, stacked, blocked];
      const states = await Promise.all(tasks.map(async (task) => (await task.show()).status));
      expect(new Set(states)).toEqual(new Set(['scheduled', 'queued', 'running', 'awaiting-approval', 'escalated']));

      await upgrade(how);
      expect(readFileSync(join(pool.dir, 'data/temporal.version'), 'utf8')).toBe('1.31.0\n');
      pool.repo(repo).git('checkout', '--', '.');
      await gated.approve({ digest: digests[0]! });
      await escalated.retry();
      expect(await pool.cli('reschedule', 'scheduled', '--now')).toMatchObject({ code: 0 });
      expect(await pool.cli('resume', 'idle')).toMatchObject({ code: 0 });
      for (const task of [stacked, escalated, running]) {
        await expect.poll(async () => (await task.show()).gate?.kind).toBe('approval');
        await task.approve({ digest: (await task.waitForGate()).digest });
      }
      for (const task of tasks) {
        // If one does not end, the failure says what it waits for.
        const { id, status, waitingFor } = await task.result({ timeout: '5m' }).catch(() => task.show());
        expect({ id, status, waitingFor }).toEqual({ id, status: 'succeeded', waitingFor: null });
      }
      await change.approve({ digest });
      expect(await change.result()).toMatchObject({ status: 'succeeded' });

      const names = ['before', 'blocked', 'escalated', 'first', 'gated', 'running', 'stacked'];
      expect(pool.repo(repo).git('ls-tree', '--name-only', 'main').split('\n')).toEqual([
        'README.md',
        ...names.map((name) => `${name}.txt`),
      ]);
      expect(pool.repo(repo).refs).toEqual(['refs/heads/main']);
      expect(pool.records('start', 'gated')).toHaveLength(1);
      expect((await pool.yard.policy()).policy).toMatchObject({
        gates: { remind: '1h' },
        repos: { shop: { remote: join(pool.dir, repo) } },
      });
      expect((await pool.cli('audit', 'verify')).code).toBe(0);
    },
  );

  it('finishes a change that is on trial', async () => {
    const { pool, json, submit, upgrade } = await oldPool({
      repos: { shop: {} },
      changes: { trial: { share: 99, minTasks: 1 } },
    });
    appendFileSync(join(pool.dir, 'yardmaster.yaml'), 'gates: { remind: 1h }\n');
    const change = pool.yard.task((await json('policy', 'apply', '--yes')).id);
    await expect.poll(async () => (await pool.yard.policy()).trial?.share).toBe(99);

    await upgrade('stop');
    for (const id of ['one', 'two', 'three']) await (await submit(id, { approval: 'always' })).waitForGate();
    expect(await change.result()).toMatchObject({ status: 'succeeded' });
    expect(await pool.yard.policy()).toMatchObject({
      trial: undefined,
      policy: { gates: { remind: '1h' }, repos: { shop: { remote: join(pool.dir, 'shop') } } },
    });
  });

  it('confines an agent that had no sandbox, and does not carry its approval to another remote', async () => {
    const agents = { alpha: { kind: 'command', run: ['sh', '-c', 'echo "$HOME" > home.txt'], capabilities: ['any'] } };
    const { pool, submit, upgrade } = await oldPool({ agents, repos: { shop: {} } });
    const task = await submit('moved', { repo: 'shop' });
    const { digest } = await task.waitForGate();
    expect(await task.diff()).toContain(`+${pool.dir}/home`);
    await upgrade('stop');
    const later = await submit('later', { repo: 'shop' });
    await later.waitForGate();
    expect(await later.diff()).toContain('+/run/yardmaster/home');

    gitIn(pool.dir, 'clone', '--bare', 'shop', 'fork.git');
    pool.configure({ agents, repos: { shop: { url: './fork.git' } } });
    await upgrade('stop');
    expect((await pool.cli('policy', 'apply', '--yes')).code).toBe(0);
    await task.approve({ digest });
    expect(await task.wait()).toMatchObject({
      gate: { number: 2 },
      evidence: { destination: `merged into main at ${pool.dir}/fork.git` },
    });
  });

  it('restores its backup', async () => {
    const { pool, submit, upgrade } = await oldPool({ repos: { shop: {} } });
    const task = await submit('kept', { repo: 'shop' }, edit('kept'));
    const { digest } = await task.waitForGate();
    // That of 0.1.0 gives up when a file is touched while it is packed.
    await expect.poll(() => pool.cli('backup', 'yard.tar.gz'), { timeout: 180_000 }).toMatchObject({ code: 0 });
    await pool.worker.stop();
    rmSync(join(pool.dir, 'data'), { recursive: true });
    pool.program = CLI;
    expect((await pool.cli('restore', 'yard.tar.gz')).code).toBe(0);

    await upgrade('stop');
    await task.approve({ digest });
    await task.result();
    expect(pool.repo('shop').git('show', 'main:kept.txt')).toBe('kept');
  });
});

it.each(RELEASES)('goes on with a task of %s that has refused a signal of this release', async (commit) => {
  const pool = await idlePool();
  pool.program = buildRelease(commit);
  const old = await pool.start();
  const task = await pool.submit({ id: 'early', approval: 'always' });
  const gate = await task.waitForGate();
  await pool.workflow('early').signal('canceller', { by: 'ada' });
  await pool.workflow('early').signal('hold-up', { task: 'early', serial: 1, why: null });
  await expect.poll(() => pool.ledger('task/early').filter(({ event }) => event === 'refused')).toHaveLength(2);
  await old.stop();
  pool.program = undefined;
  await pool.start();
  await task.approve(gate);
  expect((await task.result()).status).toBe('succeeded');
});

it.each(RELEASES)('lets a token of %s go on signing, and erases the key that it carried', async (commit) => {
  const pool = await idlePool();
  const key = join(pool.dir, 'home/.config/yardmaster/key.pem');
  createKeyFile(key);
  const spec = { access: { people: { ada: { key: findSigner(key)!.publicKey, roles: ['admin'] } } } };
  pool.program = buildRelease(commit);
  const token = await (await startConsole(pool, spec)).token('read,submit');
  await pool.worker.stop();
  rmSync(key);
  const carried = () =>
    withLedger(loadConfig(join(pool.dir, 'yardmaster.yaml')), (ledger) => readToken(ledger, token.split('_')[1]!));
  expect((await carried())?.sealedKey).not.toBe('');

  pool.program = undefined;
  const { call } = await startConsole(pool, spec);
  expect((await call('/api/v1/tasks', token, { tasks: [{ id: 'signed', type: 'mail' }] })).status).toBe(200);
  expect(await pool.yard.task('signed').result()).toMatchObject({ status: 'succeeded', submittedBy: 'ada' });
  expect(await carried()).toMatchObject({ sealedKey: '', info: { signs: true } });
});
