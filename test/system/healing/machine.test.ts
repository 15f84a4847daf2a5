/** The machine sleeps, crawls or fills up, or its ledger is locked. */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { spawnCli } from '../../support/cli.js';
import { outcomesOf, ownPool, runningPool } from '../../support/pool.js';
import { freeze, lockLedger, starve } from '../../support/trouble.js';

it('charges nothing and repeats nothing when it sleeps three times for longer than a heartbeat may be late', async () => {
  const pool = await ownPool({ agents: { alpha: { capacity: 4, timeout: '1m' } }, limits: { heartbeatTimeout: '6s' } });
  await pool.start('up');
  await pool.connect();
  const tasks = await Promise.all(
    [0, 1, 2, 3].map((index) =>
      pool.submit({ idempotent: index === 3 ? false : undefined }, { hold: `hold-${index}`, reply: { costUsd: 1 } }),
    ),
  );
  for (const task of tasks) await pool.held(task);

  for (const [index, task] of tasks.slice(0, 3).entries()) {
    const wake = freeze([pool.serverPid, pool.worker.child.pid!]);
    onTestFinished(wake);
    // One agent ends unheard, and the others sleep too.
    pool.letGo(`hold-${index}`);
    await expect.poll(() => pool.records('end', task.id)).toHaveLength(1);
    const wakeAgents = freeze(pool.agentProcesses());
    await sleep(8000);
    wake();
    wakeAgents();
    await task.result();
  }
  pool.letGo('hold-3');
  for (const { error, attempts, spend } of await pool.yard.wait(tasks.map(({ id }) => id)))
    expect([error, outcomesOf({ attempts }), spend.usd]).toEqual([null, ['succeeded'], 1]);
  expect(pool.records('start')).toHaveLength(4);
});

it('has a command wait for an up that stalls for a while, and has up wait for a ledger that is locked at its start', async () => {
  const pool = await ownPool({ repos: { shop: {} } });
  await pool.start('up');
  const wake = freeze([pool.worker.child.pid!]);
  onTestFinished(wake);
  const listing = pool.cli('list');
  await sleep(8000);
  wake();
  expect(await listing).toMatchObject({ code: 0 });

  await pool.worker.stop();
  const unlock = lockLedger(pool);
  const starting = pool.start('up');
  await sleep(8000);
  unlock();
  await expect(starting).resolves.toBeDefined();
});

it('goes on when a new worker gets a twentieth of the time to replay a long history, and says that it is slow', async () => {
  const pool = await runningPool({ agents: { alpha: { capacity: 4 } } });
  const length = async () => (await pool.orchestrator.describe()).historyLength;
  while ((await length()) < 1800)
    await pool.orchestrator.signal('post', [{ signal: 'gate', message: { task: 't', gate: null } }]);
  await pool.worker.stop();
  const { id } = await pool.submit({});
  await pool.start('worker', '--agent', 'alpha');
  await pool.orchestrator.signal('post', []);
  const worker = spawnCli(['worker', '--control'], { cwd: pool.dir, env: pool.env });
  onTestFinished(() => worker.kill());
  // From the moment at which it has the orchestrator's history in hand.
  const isReplaying = async () => (await pool.orchestrator.describe()).raw.pendingWorkflowTask?.startedTime;
  await vi.waitUntil(isReplaying, { timeout: 60_000, interval: 10 });
  const feed = starve(worker.child.pid!);
  onTestFinished(feed);
  await expect.poll(() => pool.records('end', id), { timeout: 300_000 }).toHaveLength(1);
  await expect.poll(() => worker.output.stderr).toMatch(/warning: .* is slow/);
  await expect.poll(async () => (await pool.cli('list')).stderr).toMatch(/warning: .* is slow/);
  feed();
  await expect.poll(() => pool.yard.troubles(), { timeout: 240_000 }).toEqual([]);
});

it("takes the orchestrator's workflow task back from a worker that has died with it", async () => {
  const pool = await runningPool();
  const poll = () =>
    pool.temporal.workflowService.pollWorkflowTaskQueue({
      namespace: 'default',
      taskQueue: { name: `yardmaster.${pool.name}.orchestrator` },
      identity: 'dead',
    });
  await pool.worker.kill();
  await pool.orchestrator.signal('post', []);
  // The worker may have had one already.
  if (!(await pool.orchestrator.describe()).raw.pendingWorkflowTask?.startedTime)
    await pool.temporal.withDeadline(Date.now() + 60_000, poll);
  await pool.start();
  await (await pool.submit({})).result();
  const { events } = await pool.orchestrator.fetchHistory();
  expect(events?.filter((event) => event.workflowTaskTimedOutEventAttributes?.timeoutType === 1)).toEqual([]);
});

it('says that the ledger is locked, shows no gate that was answered, and keeps every audit entry', async () => {
  const notify = [{ kind: 'command', run: ['sh', '-c', 'cat >> records/alerts'] }];
  const pool = await runningPool({ repos: { shop: {} }, limits: { historyEvents: 100 }, notify });
  const task = await pool.submit({ repo: 'shop' }, { write: { a: 'a' } });
  const { digest } = await task.waitForGate();
  const unlock = lockLedger(pool);
  await task.approve({ digest });
  await expect.poll(async () => (await task.why()).lines[0]).toContain('The ledger cannot be written');
  expect((await pool.yard.fleet()).gates).toEqual([]);
  expect((await pool.cli('submit', '--type', 'job', '--id', 'late')).stderr).toContain('The ledger cannot be written');
  expect(pool.worker.output.stderr).toContain('warning: The ledger cannot be written');

  const { runs } = await pool.yard.fleet();
  for (let count = 0; count < 45; count++) await pool.orchestrator.signal('post', Array(10).fill('nonsense'));
  await expect.poll(async () => (await pool.yard.fleet()).runs).toBeGreaterThan(runs);
  unlock();
  expect((await pool.yard.wait([task.id, 'late'])).map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
  const refusals = () => pool.ledger('orchestrator').filter(({ event }) => event === 'refused');
  await expect.poll(() => refusals().length, { timeout: 120_000 }).toBe(450);
  expect((await pool.cli('audit', 'verify')).code).toBe(0);
  expect(readFileSync(join(pool.dir, 'records/alerts'), 'utf8').match(/"kind":"machine"/g)).toHaveLength(1);
});

it('says that the disk is full, charges no task, and goes on when it has room', async () => {
  const pool = await ownPool({ retry: {}, breaker: { cooldown: '2s' } });
  const data = join(pool.dir, 'data');
  const asRoot = (...args: string[]) =>
    execFileSync('env', [...(process.getuid?.() === 0 ? [] : ['sudo', '-n']), ...args]);
  mkdirSync(data);
  asRoot('mount', '-t', 'tmpfs', '-o', `size=64m,mode=700,uid=${process.getuid?.()}`, 'tmpfs', data);
  onTestFinished(async () => {
    await pool.worker.stop();
    asRoot('umount', '--lazy', data);
  });
  await pool.start('up');
  await pool.connect();
  const task = await pool.submit({}, { hold: 'full', exit: 1 }, {});
  await pool.held(task);
  spawnSync('dd', ['if=/dev/zero', `of=${data}/filler`, 'bs=4k']);
  pool.letGo('full');
  await expect.poll(() => pool.worker.output.stderr).toMatch(/warning: The disk that holds .* is full/);
  const submit = spawnCli(['submit', '--type', 'job'], { cwd: pool.dir, env: pool.env });
  onTestFinished(() => void submit.kill());
  await expect.poll(() => submit.output.stderr).toMatch(/The disk that holds .* is full/);

  rmSync(join(data, 'filler'));
  const { status, attempts } = await task.wait();
  expect([status, attempts.filter(({ counted }) => counted)]).toEqual(['succeeded', []]);
});
