/** `npm run record-histories`: takes tasks down every path, and stores what Temporal recorded as a new set of fixtures. */
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { idlePool, runningPool, type TestPool } from '../../support/pool.js';
import { HALF, site } from '../../support/traffic.js';

const edit = (content: string) => ({ write: { 'a.txt': content } });

async function exercise(pool: TestPool) {
  const reworked = await pool.submit(
    { id: 'reworked', repo: 'shop', delay: '200ms' },
    { exit: 1 },
    edit('bad'),
    edit('good'),
    edit('good 2'),
  );
  const conflicted = await pool.submit({ id: 'conflicted', repo: 'shop' }, { write: { 'b.txt': 'ours' } });
  await conflicted.waitForGate();
  await reworked.waitForGate();
  await pool.workflow('reworked').signal('approve', 'malformed');
  await reworked.rework({ note: 'Again' });
  pool.repo('shop').write({ 'README.md': 'Dirty' });
  await reworked.approve({ digest: (await reworked.waitForGate()).digest });
  await expect.poll(async () => (await reworked.show()).waitingFor).toContain('clean working tree');
  pool.repo('shop').git('checkout', '--', '.');
  await reworked.result();
  pool.repo('shop').commit({ 'b.txt': 'theirs' });
  await conflicted.approve({ digest: (await conflicted.waitForGate()).digest });
  await conflicted.waitForGate();
  await conflicted.diff();
  await conflicted.reject();

  const says = (result: object) => [{ reply: { result } }];
  const payload = {
    steps: [edit('read')],
    planner: says({ steps: ['Edit'] }),
    reviewer: says({ verdict: 'pass', summary: 'Fine' }),
  };
  const lower = await pool.submit({ id: 'lower', repo: 'read', requires: ['write'], approval: 'always', payload });
  const upper = await pool.submit({
    id: 'upper',
    repo: 'read',
    requires: ['write'],
    after: ['lower'],
    payload: { ...payload, steps: [{ write: { 'b.txt': 'b' } }] },
  });
  await expect.poll(async () => (await upper.show()).waitingFor).toBe('lower to land first');
  await lower.rework({ note: 'Again' });
  await lower.approve({ digest: (await lower.waitForGate()).digest });
  await upper.result();

  const revived = await pool.submit({ id: 'revived', type: 'undoable' }, { exit: 65 }, {});
  await revived.result();
  await revived.retry();
  const backedOff = { retry: { holdSlot: '0s' } };
  await (
    await pool.submit(
      { id: 'rested', ...backedOff },
      { reply: { outcome: 'throttled', retryAfter: '200ms' } },
      { exit: 1 },
      {},
    )
  ).result();
  await pool.orchestrator.signal('submit', { id: 'invalid', promt: 'x' });

  const cancelled = await pool.submit({ id: 'cancelled' }, { hold: 'never' });
  await pool.held(cancelled);
  await pool.worker.kill();
  await pool.start();
  await pool.held(cancelled, 2);
  await cancelled.cancel();
  await cancelled.result();

  await (await pool.submit({ id: 'waiting', approval: 'always' })).waitForGate();
  await pool.cli('logs', 'waiting');
  await pool.cli('show', 'unknown');
  await pool.yard.rebuild();
  await pool.yard.pause();
  await pool.submit({ id: 'queued' });
  await expect.poll(async () => (await pool.yard.fleet()).queued).toBe(1);
}

/** Changes of the policy and of traffic, with the Monitor running beside them. */
async function govern() {
  const { pool, green, approved } = await site('haproxy', { rules: { step: 50 } });
  await (await approved(HALF)).result();
  green.status = 500;
  await (await approved({ weights: { green: 90 } })).result();
  appendFileSync(join(pool.dir, 'yardmaster.yaml'), 'gates: { remind: 1h }\n');
  expect((await pool.cli('policy', 'apply', '--yes')).code).toBe(0);
  return pool;
}

/** A climb, a conflict that is found before its gate, a train with a culprit, and work that stays on its machine. */
async function night() {
  const pool = await idlePool();
  pool.env.FLEET_PIN = 'hunter2';
  const repos = { shop: { url: `file://${pool.dir}/shop`, checks: ['sleep 1; ! ls wrong && ! ls clash mine'] } };
  const agents = { cheap: { capacity: 4, env: { PIN: 'env:FLEET_PIN' } }, strong: { tier: 2 } };
  pool.configure({ agents, repos, worker: { name: 'near', checks: 0 } });
  pool.configure({ agents, repos, worker: { name: 'far', checks: 4 }, dataDir: './far-data' }, 'far.yaml');
  await pool.start();
  await pool.start('worker', '--config', 'far.yaml', '--checks');

  const on = { cheap: { write: { wrong: '' } }, strong: { sh: 'mv wrong right' } };
  const climber = await pool.yard.submit({ id: 'climber', repo: 'shop', payload: { on } });
  const pin = await pool.submit({ id: 'pin', repo: 'shop' }, { sh: 'echo $PIN > settings' });
  const first = await pool.submit({ id: 'first', repo: 'shop' }, edit('first'));
  const clash = await pool.submit({ id: 'clash', repo: 'shop' }, { write: { clash: '' } }, { sh: 'rm clash; touch c' });
  const train = [climber, clash, first, pin];
  const gates = await Promise.all(train.map((task) => task.waitForGate()));
  const second = await pool.submit({ id: 'second', repo: 'shop' }, edit('second'), edit('both'));
  await second.waitForGate();
  await pin.diff();

  pool.repo('shop').commit({ mine: '' });
  for (const [index, task] of train.entries()) await task.approve(gates[index]!);
  await Promise.all([climber, first, pin].map((task) => task.result()));
  await expect.poll(async () => (await clash.show()).gate?.number).toBe(2);
  expect((await pool.cli('drain', '--machine', 'far')).code).toBe(0);
  return pool;
}

it('records histories', async () => {
  const pool = await runningPool({
    repos: {
      shop: { checks: ['! grep -q bad a.txt'] },
      read: { planner: 'read', reviewer: 'read', approval: 'never' },
    },
    agents: { alpha: { capabilities: ['read', 'write'] }, beta: { capabilities: ['read'], weight: 1 } },
    types: { undoable: { compensate: 'undo' }, undo: {} },
    escalation: { timeout: '200ms' },
    limits: { historyEvents: 400 },
  });
  await exercise(pool);
  const pools = [pool, await govern(), await night()];

  const histories = [];
  for await (const { workflowId, runId, type } of pool.temporal.workflow.list({
    query: `(${pools.map(({ name }) => `WorkflowId STARTS_WITH '${name}/'`).join(' OR ')}) AND (TemporalNamespaceDivision IS NULL OR TemporalNamespaceDivision = 'yardmaster')`,
  })) {
    const shown = await pool.temporalCli(
      'workflow',
      'show',
      '--workflow-id',
      workflowId,
      '--run-id',
      runId,
      '-o',
      'json',
    );
    histories.push({ type, workflowId, history: shown.json() });
  }
  expect(new Set(histories.map(({ type }) => type))).toEqual(
    new Set(['task', 'orchestrator', 'lookup', 'change', 'monitor']),
  );

  // Payloads are base64, and this machine's names are in them too. Stack traces hold its paths and are not replayed.
  const scrub = (text: string) =>
    [...pools.map(({ dir }) => dir), process.cwd()]
      .reduce((rest, dir) => rest.replaceAll(dir, '/project'), text)
      .replaceAll(new RegExp(`\\b${hostname()}\\b`, 'g'), 'host');
  const json = JSON.stringify(histories, (key, value) => {
    if (key === 'stackTrace') return '';
    if (typeof value !== 'string') return value;
    return key === 'data'
      ? Buffer.from(scrub(Buffer.from(value, 'base64').toString('latin1')), 'latin1').toString('base64')
      : scrub(value);
  });
  const folder = new URL('../../fixtures/histories/', import.meta.url);
  mkdirSync(folder, { recursive: true });
  writeFileSync(new URL(`${process.env.npm_package_version}.json.gz`, folder), gzipSync(json), { flag: 'wx' });
}, 600_000);
