/** Work with a secret that is too short to be taken out, in a pool of two machines. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { idlePool } from '../../support/pool.js';
import { gitIn } from '../../support/repo.js';

const SPILL = { sh: 'echo "pin=$PIN" > settings' };

/** Only the near machine's agent has the secret, and only the far machine takes checks. */
async function twoMachines() {
  const pool = await idlePool();
  pool.env.FLEET_PIN = 'hunter2';
  const agents = { here: { capabilities: ['here'], env: { PIN: 'env:FLEET_PIN' } }, there: {} };
  const repos = { shop: { url: `file://${pool.dir}/shop` } };
  pool.configure({ agents, repos, worker: { name: 'near', checks: 0 } });
  pool.configure({ agents: { there: {} }, repos, worker: { name: 'far' }, dataDir: './far-data' }, 'far.yaml');
  await pool.start('worker', '--control', '--agent', 'here');
  await pool.start('worker', '--config', 'far.yaml', '--agent', 'there');
  await pool.staffed();
  const hasLeaked = () =>
    gitIn(join(pool.dir, 'shop'), 'cat-file', '--batch-all-objects', '--batch').includes('hunter2');
  return { pool, hasLeaked };
}

it('stays on its machine with all that builds on it, until it is approved', async () => {
  const { pool, hasLeaked } = await twoMachines();
  const task = await pool.submit({ id: 'lower', repo: 'shop', requires: ['here'] }, SPILL);
  const upper = await pool.submit({ repo: 'shop', after: ['lower'] }, { write: { upper: '' } });
  await Promise.all([task.waitForGate(), upper.waitForGate()]);
  expect((await task.show()).evidence).toMatchObject({
    checks: [{ passed: true, machine: 'near' }],
    findings: [{ rule: 'short_secret' }],
  });
  // Either machine may take the question.
  for (let time = 0; time < 6; time++) expect(await task.diff()).toContain('+pin=[secret]');
  expect(hasLeaked()).toBe(false);

  for (const one of [task, upper]) {
    await one.approve(await one.waitForGate());
    expect((await one.result()).audit.find(({ event }) => event === 'delivered')?.message).toContain('on machine far');
  }
  expect(pool.repo('shop').git('show', 'main:settings')).toBe('pin=hunter2');
});

it('is redone only there, at no cost in attempts, and an amendment cannot hide it', async () => {
  const { pool, hasLeaked } = await twoMachines();
  await pool.yard.drain('there');
  const task = await pool.submit({ id: 'pin', repo: 'shop' }, SPILL, {}, {}, { write: { more: '' } });
  const gate = await task.waitForGate();
  await pool.yard.drain('here');
  await pool.yard.resume('there');
  await task.rework({ ...gate, note: 'More' });
  await expect
    .poll(async () => (await task.show()).error)
    .toMatchObject({ code: 'work_elsewhere', message: expect.stringContaining('only on machine near') });
  expect((await task.show()).attempts.filter(({ counted }) => counted)).toEqual([]);
  expect((await pool.yard.fleet()).agents).toMatchObject([{ name: 'here' }, { name: 'there', state: 'ready' }]);
  await pool.yard.resume('here');
  expect((await pool.cli('retry', 'pin', '--agent', 'here')).code).toBe(0);
  await task.waitUntil(({ status }) => status === 'awaiting-approval');

  const dir = join(pool.dir, 'mine');
  expect((await pool.cli('checkout', 'pin', dir)).code).toBe(0);
  const amend = async (file: string) => {
    const before = await task.waitForGate();
    writeFileSync(join(dir, file), 'clean\n');
    gitIn(dir, 'add', file);
    gitIn(dir, 'commit', '-qm', `Write ${file}`);
    expect((await pool.cli('amend', 'pin', dir)).code).toBe(0);
    return task.waitUntil((one) => one.gate !== null && one.gate.digest !== before.digest);
  };
  expect((await amend('other')).evidence?.findings).toContainEqual(expect.objectContaining({ rule: 'short_secret' }));
  expect((await amend('settings')).gate?.reason).toContain('adds a short secret, in settings');
  expect(hasLeaked()).toBe(false);
});
