/** These pools have a Temporal server of their own, so that its files can be searched, backed up and restored. */
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ownPool, type TestPool } from '../../support/pool.js';
import { vaultServer } from '../../support/vault.js';

function filesWith({ dir }: TestPool, text: string) {
  const files = readdirSync(join(dir, 'data'), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(files.map(({ name }) => name)).toEqual(expect.arrayContaining(['temporal.db', 'ledger.db']));
  return files
    .filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(text))
    .map(({ name }) => name);
}

it('leaves none of the secrets that agents print in any file, and picks up a rotation', async () => {
  const env = { A: 'env:FROM_ENV', B: 'file:./from-file', C: 'vault:secret/agents/alpha#key' };
  const pool = await ownPool({
    agents: {
      alpha: { env, vaultToken: { policies: ['tickets'], ttl: '5m' } },
      lost: { capabilities: ['lost'], weight: 0, env: { C: 'vault:secret/nothing#key' } },
    },
    repos: {
      shop: {
        env: { C: 'vault:secret/data/agents/alpha#key' },
        checks: ['echo "$C"; test ! -f bad'],
        approval: 'never',
      },
    },
  });
  const vault = await vaultServer(pool.dir);
  await vault.call('sys/policies/acl/tickets', { policy: 'path "secret/data/ready" { capabilities = ["read"] }' });
  await vault.put('agents/alpha', { key: 'first-value-in-vault' });
  writeFileSync(join(pool.dir, 'from-file'), 'value "from" a file\n');
  Object.assign(pool.env, vault.env, { FROM_ENV: 'value-from-the-environment' });
  expect((await pool.cli('doctor')).stdout).toMatch(
    /ok +agent alpha[^]*fail +agent lost +vault:secret\/nothing#key: Vault has no such secret/,
  );
  await pool.start('up');
  await pool.connect();

  const blab = [
    'echo "$A $B $C $VAULT_TOKEN"; printf %s "$A" | base64 >&2',
    'printf %.9s "$C"; sleep 0.1; echo "$C" | cut -c10-',
    `node -e 'const { A, B, C, YARDMASTER_RESULT_FILE: file } = process.env; fs.writeFileSync(file, JSON.stringify({ result: { [A]: [B, C] } }))'`,
  ].join('; ');
  const job = await pool.submit({}, { sh: blab, exit: 1 }, { sh: blab, hold: 'look' });
  await pool.held(job);
  const given = pool.records('start', job.id).at(-1)!.env;
  const reads = () =>
    Promise.all(
      ['ready', 'agents/alpha'].map(
        async (path) => (await vault.call(`secret/data/${path}`, undefined, given.VAULT_TOKEN)).status,
      ),
    );
  expect(await reads()).toEqual([200, 403]);
  await vault.put('agents/alpha', { key: 'second-value-in-vault' });
  pool.letGo('look');
  expect((await job.result()).result).toEqual({ '[secret]': ['[secret]', '[secret]'] });
  expect(await reads()).toEqual([403, 403]);

  const code = await pool.submit({ repo: 'shop' }, { sh: `${blab}; touch bad` }, { sh: 'rm bad; touch good' });
  expect((await code.result()).status).toBe('succeeded');
  expect(pool.records('start').map((record) => record.env.C)).toEqual(
    ['first', 'first', 'second', 'second'].map((word) => `${word}-value-in-vault`),
  );
  expect((await pool.cli('logs', job.id)).stdout).toContain('[secret] [secret] [secret] [secret]');

  await pool.worker.stop();
  const tokens = pool.records('start').map((record) => record.env.VAULT_TOKEN!);
  const values = [
    'value-from-the',
    Buffer.from('value-from-the-').toString('base64'),
    '" a file',
    '-value-in-vault',
    vault.env.VAULT_TOKEN,
    ...tokens,
  ];
  expect([new Set(tokens).size, values.flatMap((value) => filesWith(pool, value))]).toEqual([4, []]);
  expect(filesWith(pool, '[secret]')).toEqual(
    expect.arrayContaining([expect.stringMatching(/^temporal.db/), expect.stringMatching(/^ledger.db/)]),
  );
});

it("leaves no prompt in Temporal's database or the ledger under encryption, across a rotation", async () => {
  const repos = { shop: { checks: ['test ! -f bad || { echo CONFIDENTIAL-check; false; }'] } };
  const pool = await ownPool({ repos, encryption: { keys: { old: 'env:OLD' } } });
  for (const name of ['OLD', 'NEW']) vi.stubEnv(name, (pool.env[name] = randomBytes(32).toString('base64')));
  onTestFinished(() => void vi.unstubAllEnvs());
  await pool.start('up');
  await pool.connect();
  const steps = [
    { print: 'CONFIDENTIAL-failure', exit: 1 },
    { write: { bad: '' } },
    { sh: 'rm bad; echo CONFIDENTIAL-diff > good' },
  ];
  const task = await pool.submit({ repo: 'shop', prompt: 'CONFIDENTIAL-prompt' }, ...steps);
  const { digest } = await task.waitForGate();
  await pool.cli('schedule', 'add', 'nightly', 'CONFIDENTIAL-schedule', '--every', '1d');
  await pool.worker.stop();

  pool.configure({ repos, encryption: { keys: { old: 'env:OLD', new: 'env:NEW' }, use: 'new' } });
  pool.configure({ repos }, 'keyless.yaml');
  await pool.start('up');
  for (const command of ['list', 'worker']) {
    expect(await pool.cli(command, '--config', 'keyless.yaml')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Put it under encryption.keys'),
    });
  }
  expect((await pool.cli('approve', task.id, '--digest', 'dwrong')).stderr).toContain('is not that of the open gate');
  expect((await pool.cli('diff', task.id)).stdout).toContain('CONFIDENTIAL-diff');
  await pool.cli('approve', task.id, '--digest', digest, '--note', 'CONFIDENTIAL-note');
  expect((await pool.cli('wait', task.id, '--until', 'succeeded')).stdout).toContain('CONFIDENTIAL-prompt');
  expect((await pool.cli('list')).stdout + (await pool.cli('schedule', 'list')).stdout).toMatch(
    /CONFIDENTIAL-prompt[^]*CONFIDENTIAL-schedule/,
  );
  expect((await pool.cli('audit', 'export')).stdout).toContain('CONFIDENTIAL-note');
  expect((await pool.cli('audit', 'verify')).code).toBe(0);

  await pool.worker.stop();
  expect(filesWith(pool, 'CONFIDENTIAL')).toEqual([expect.stringMatching(/-1\.log$/)]);
});

it('finishes waiting tasks from a backup that is restored into an empty folder', async () => {
  const pool = await ownPool({
    agents: { alpha: {} },
    repos: { shop: {} },
    storage: { checkpoint: '100ms' },
    limits: { heartbeatTimeout: '3s' },
  });
  await pool.start('up');
  await pool.connect();
  const gated = await pool.submit({ id: 'gated', repo: 'shop' }, { write: { 'gated.txt': 'x' } });
  const { digest } = await gated.waitForGate();
  await pool.held(await pool.submit({ id: 'running' }, { hold: 'never' }, {}));
  await pool.submit({ id: 'queued' });
  const payment = await pool.submit({ id: 'payment', idempotent: false });
  await pool.submit({ id: 'dependent', after: ['gated'] });
  expect((await pool.cli('backup', 'yard.tar.gz')).stdout).toContain(
    'the embedded server, the ledger and the undelivered work in 1 clone',
  );
  expect((await pool.cli('restore', 'yard.tar.gz')).stderr).toContain('is not empty');

  await pool.worker.stop();
  rmSync(join(pool.dir, 'data'), { recursive: true });
  expect((await pool.cli('restore', 'yardmaster.yaml')).code).toBe(2);
  expect((await pool.cli('restore', 'yard.tar.gz')).code).toBe(0);
  await pool.start('up');
  expect((await pool.cli('approve', 'gated', '--digest', digest)).code).toBe(0);
  expect((await pool.cli('wait', 'gated', 'running', 'queued', 'dependent', '--until', 'succeeded')).code).toBe(0);
  expect([pool.repo('shop').git('show', 'main:gated.txt'), pool.records('start', 'gated').length]).toEqual(['x', 1]);
  // It may have run between the backup and the loss.
  expect([(await payment.wait()).error?.code, pool.records('start', 'payment')]).toEqual(['outcome_unknown', []]);
  await payment.retry();
  await expect.poll(() => pool.records('start', 'payment')).toHaveLength(1);
  expect((await pool.cli('audit', 'verify')).code).toBe(0);
});

it('renews its Vault token, and so still reads a secret when the time that it was given is over', async () => {
  const pool = await ownPool();
  const vault = await vaultServer(pool.dir);
  await vault.call('sys/policies/acl/reader', { policy: 'path "secret/data/ready" { capabilities = ["read"] }' });
  const create = async (ttl: string) =>
    (await (await vault.call('auth/token/create', { policies: ['reader'], ttl })).json()).auth.client_token;
  const file = join(pool.dir, 'token');
  pool.configure({
    agents: { alpha: { env: { C: 'vault:secret/ready#yes' } } },
    secrets: { vault: { token: `file:${file}` } },
  });
  pool.env.VAULT_ADDR = vault.env.VAULT_ADDR;
  await pool.start('server');
  writeFileSync(file, await create('25s'));
  const twin = await create('26s');
  await pool.start();
  await pool.connect();

  await expect.poll(async () => (await vault.call('auth/token/lookup-self', undefined, twin)).status).toBe(403);
  expect((await (await pool.submit({})).result()).attempts).toMatchObject([{ outcome: 'succeeded' }]);
});
