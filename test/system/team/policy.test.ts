/** One policy, and a file on each machine. */
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { runningPool } from '../../support/pool.js';
import { type Change, type Member, member } from '../../support/team.js';

const edit = ({ file }: Member, from: string | RegExp, to: string) =>
  writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));

it("refuses a file that would undo a teammate's change, and pulls that into it", async () => {
  const pool = await runningPool({ agents: { alpha: { capacity: 1 }, old: {} }, repos: { shop: {} } });
  const shop: Change = (config) => (config.repos.shop.url = pool.repo('shop').dir);
  const [ada, bob] = [member(pool, 'ada').copyFile(shop), member(pool, 'bob').copyFile(shop)];
  ada.copyFile((config) => {
    shop(config);
    config.policyAsOf = new Date().toISOString();
    config.agents = { alpha: { ...config.agents.alpha, capacity: 4 }, extra: { kind: 'command', run: ['true'] } };
  });
  expect((await ada.cli('policy', 'apply', '--by', 'ada', '--yes')).code).toBe(0);

  edit(bob, 'capacity: 1', 'capacity: 1 # as many as the plan allows');
  appendFileSync(bob.file, '# Slow disks here.\nstorage: { checkpoint: 1m }\nbreaker: { failures: 7 }\n');
  const refused = await bob.cli('policy', 'apply', '--by', 'bob', '--yes');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/capacity: 1 -> 4 \(by ada, in version 2/) });
  expect((await bob.cli('fleet')).stdout).toMatch(
    /policy pull\n.*capacity: 1 -> 4[^]*policy apply\n +breaker.failures/,
  );
  expect((await pool.yard.policy()).version).toBe(2);

  expect((await bob.cli('policy', 'pull')).code).toBe(0);
  const pulled = readFileSync(bob.file, 'utf8');
  for (const kept of [
    'capacity: 4 # as many as the plan allows',
    '# Slow disks here.',
    'checkpoint: 1m',
    '# agents.old:',
  ])
    expect(pulled).toContain(kept);
  expect((await bob.cli('policy', 'apply', '--yes', '--json')).json()).toMatchObject({
    applied: true,
    changes: [{ path: 'breaker.failures', to: 7 }],
  });

  // What a file has pulled or applied, it can change again.
  edit(bob, 'capacity: 4', 'capacity: 1');
  expect((await bob.cli('policy', 'apply', '--yes')).code).toBe(0);
  expect((await ada.cli('policy', 'apply', '--yes')).stderr).toContain('breaker.failures: 3 -> 7');
  expect((await ada.cli('policy', 'apply', '--yes', '--overwrite')).code).toBe(0);
  expect((await pool.yard.policy()).policy).toMatchObject({
    breaker: { failures: 3 },
    agents: { alpha: { capacity: 4 } },
  });
});

it('does not advise a file that has never met the pool to remove what it leaves out', async () => {
  const pool = await runningPool({ limits: { daily: { tokens: 1000 } } });
  const other = member(pool, 'other').copyFile((config) => delete config.limits);
  const { stdout } = await other.cli('fleet');
  expect([stdout.includes('policy pull'), stdout.includes('policy apply')]).toEqual([true, false]);
  expect((await other.cli('policy', 'apply', '--yes', '--json')).json().error.code).toBe('file_out_of_date');
});

it("misses its own user's change that came from no file, and knows a copy from before a pull", async () => {
  const pool = await runningPool({ retry: { attempts: 3 } });
  const own = member(pool, 'own').copyFile();
  const old = readFileSync(own.file, 'utf8');
  const { policy, version } = await pool.yard.policy();
  const propose = async (attempts: number) => {
    const next = { ...policy, retry: { ...policy.retry, attempts } };
    return (await pool.yard.policies.propose(next, { replaces: version })).change!.wait();
  };
  expect((await propose(5)).status).toBe('succeeded');
  expect(await propose(6).catch((error) => ({ error }))).toMatchObject({ error: { code: 'policy_changed' } });

  edit(own, 'attempts: 3', 'attempts: 9');
  expect((await own.cli('policy', 'pull')).stdout).toMatch(/9 -> 5[^]*You had also changed retry.attempts/);
  edit(own, 'attempts: 5', 'attempts: 4');
  expect((await own.cli('policy', 'apply', '--yes')).code).toBe(0);
  writeFileSync(own.file, old);
  expect((await own.cli('policy', 'apply', '--yes', '--json')).json().error.code).toBe('file_out_of_date');
});
