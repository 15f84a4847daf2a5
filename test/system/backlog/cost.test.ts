/** Tiers, prices, and evidence that tests test. */
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { idlePool, runningPool, sharedPool } from '../../support/pool.js';

describe('tiers', () => {
  const pool = sharedPool({
    agents: { strong: { tier: 5, capacity: 3 }, middle: { tier: 2 }, cheap: {} },
    repos: { shop: { checks: ['! grep -q wrong *.txt'], reworkRounds: 0, deliver: 'branch' } },
  });
  const work = (text: string, costUsd: number) => ({ write: { 'a.txt': text }, reply: { costUsd } });
  const run = async (on: object) => (await pool.yard.submit({ repo: 'shop', payload: { on } as never })).wait();
  const agentsOf = ({ attempts }: { attempts: { agent: string }[] }) => attempts.map(({ agent }) => agent);

  it('start on the lowest, climb when work is sent back or declined, and are reported', async () => {
    const easy = await Promise.all([run({ cheap: work('one', 1) }), run({ cheap: work('two', 1) })]);
    const hard = await run({
      cheap: work('wrong', 1),
      middle: { reply: { outcome: 'declined', summary: 'Too hard', costUsd: 2 } },
      strong: work('right', 10),
    });
    const hopeless = await run({
      cheap: work('wrong', 1),
      middle: work('wrong too', 2),
      strong: work('wrong again', 10),
    });
    expect([...easy, hard, hopeless].map(agentsOf)).toEqual([
      ['cheap'],
      ['cheap'],
      ['cheap', 'middle', 'strong'],
      ['cheap', 'middle', 'strong'],
    ]);
    expect([hard.status, hopeless.status]).toEqual(['awaiting-approval', 'escalated']);

    for (const { id, gate } of [easy[0], hard]) await pool.yard.task(id).approve(gate!);
    await pool.yard.task(easy[1].id).reject();
    await pool.yard.wait([...easy, hard].map(({ id }) => id));
    const rows = async () =>
      (await pool.cli('report')).stdout.split('\n').map((line) => line.trim().replace(/ {2,}/g, '|'));
    await expect
      .poll(rows)
      .toEqual(
        expect.arrayContaining([
          'cheap|1|2 of 4 (50%)|1 of 2 (50%)|1|$4.00',
          'middle|2|0 of 2 (0%)|-|0|-',
          'tier 5|5|1 of 2 (50%)|1 of 1 (100%)|1|$20.00',
        ]),
      );
  });

  it('pass over a tier on which no agent works', async () => {
    await pool.yard.drain('cheap');
    expect(agentsOf(await run({ middle: work('fine', 2) }))).toEqual(['middle']);
  });
});

describe("a change's tests", () => {
  const files = { 'price.sh': 'echo 1', 'test/old.sh': 'test -n "$(sh price.sh)"' };
  const pool = sharedPool({
    repos: {
      shop: {
        files,
        approval: 'risky',
        deliver: 'branch',
        checks: ['true', 'for t in test/*; do sh $t || exit; done'],
      },
    },
  });
  const gateOf = async (write: object) => {
    const { id, evidence } = await (await pool.submit({ repo: 'shop', approval: 'always' }, { write })).wait();
    return [
      /Its tests .*/.exec((await pool.cli('show', id)).stdout)?.[0],
      evidence!.findings.some(({ rule }) => rule === 'tests_prove_nothing'),
    ];
  };

  it.each([
    [
      { 'price.sh': 'echo 2', 'test/new.sh': 'test $(sh price.sh) = 2' },
      'Its tests fail without the change, and pass with it.',
      false,
    ],
    [
      { 'price.sh': 'echo 2', 'test/new.sh': 'test $(sh price.sh) -gt 0' },
      'Its tests also pass without the change.',
      true,
    ],
    [
      { 'price.sh': 'printf 1', 'test/old.sh': 'test -n "$(sh price.sh 2>&1)"' },
      'Its tests also pass without the change.',
      false,
    ],
    [{ 'test/new.sh': 'test $(sh price.sh) = 1' }, undefined, false],
    [{ 'price.sh': 'echo 2' }, undefined, false],
  ])('are run without the rest of %j', async (write, said, isFinding) =>
    expect(await gateOf(write)).toEqual([said, isFinding]),
  );
});

describe('a budget in dollars', () => {
  const usage = { input_tokens: 3_000_000, cached_input_tokens: 2_000_000, output_tokens: 100_000 };
  const program = fileURLToPath(new URL('./codex.sh', import.meta.url));
  const codex = {
    kind: 'codex',
    program,
    model: 'small',
    ownLogin: false,
    sandbox: false,
    env: { USAGE: JSON.stringify(usage) },
  };
  const limits = { budget: { usd: 2 } };
  const prices = { small: { input: 1.25, cachedInput: 0.125, output: 10 } };

  it('stops an agent that reports only tokens, and cannot lose its prices', async () => {
    const repos = { shop: {} };
    const pool = await runningPool({ agents: { codex }, repos, limits, prices });
    expect(await (await pool.yard.submit({ repo: 'shop', prompt: 'Go' })).wait()).toMatchObject({
      spend: { usd: 2.5 },
      error: { code: 'budget_exhausted' },
    });
    pool.configure({ agents: { codex }, repos, limits });
    const refused = await pool.cli('policy', 'apply', '--yes');
    expect([refused.code === 0, refused.stdout + refused.stderr]).toEqual([
      false,
      expect.stringContaining('Add prices: { small:'),
    ]);
    expect((await pool.yard.policy()).version).toBe(1);
  });

  it("is refused for another machine's Codex too", async () => {
    const pool = await runningPool();
    pool.configure({ limits, elsewhere: { agents: { far: { kind: 'codex' } } } });
    expect((await pool.cli('policy', 'apply', '--yes')).stderr).toContain('agents.far: Codex reports only tokens');
  });

  it('is refused if only the model that another machine has set lacks a price', async () => {
    const pool = await idlePool();
    const elsewhere = { agents: { far: { kind: 'codex' } } };
    pool.configure({ elsewhere });
    pool.configure({ agents: { far: { ...codex, model: 'large' } }, dataDir: './far-data' }, 'far.yaml');
    await pool.start();
    await pool.start('worker', '--config', 'far.yaml', '--agent', 'far');
    await expect.poll(async () => (await pool.yard.fleet()).machines).toHaveLength(2);
    pool.configure({ elsewhere, limits, prices });
    const { stdout, stderr } = await pool.cli('policy', 'apply', '--yes');
    expect(stdout + stderr).toContain('Add prices: { large:');
    pool.configure({ elsewhere, limits, prices: { large: prices.small } });
    expect((await pool.cli('policy', 'apply', '--yes')).code).toBe(0);
  });

  it('is refused at the first start if it cannot be kept, and a stored one runs on with one alert', async () => {
    const pool = await idlePool({ agents: { codex }, limits });
    await expect(pool.start()).rejects.toThrow('would never stop it');
    pool.configure({ agents: { codex }, limits, prices });
    await (await pool.start()).stop();
    pool.configure({ agents: { codex: { ...codex, model: 'other' } }, limits, prices });
    await pool.start();
    for (const prompt of ['One', 'Two'])
      expect((await (await pool.yard.submit({ prompt })).result()).status).toBe('succeeded');
    await expect.poll(() => pool.alerts()).toEqual(['budget']);
  });
});
