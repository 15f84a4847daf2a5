import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ledgerContract } from '../../support/ledger-contract.js';
import { idlePool } from '../../support/pool.js';
import { postgresServer } from '../../support/postgres.js';

const postgres = postgresServer();

describe('the ledger on PostgreSQL', () => {
  ledgerContract(async () => ({ url: await postgres.freshDatabase() }));

  it('serves two control workers with their own folders, through a loss of connections, and can be moved', async () => {
    const pool = await idlePool();
    const spec = { agents: { alpha: { capacity: 4 } }, ledger: { url: 'env:LEDGER', key: 'file:./ledger.pem' } };
    pool.env.LEDGER = await postgres.freshDatabase();
    await pool.cli('keys', 'new', '--key', 'ledger.pem');
    pool.configure(spec);
    pool.configure({ ...spec, dataDir: './second' }, 'second.yaml');
    pool.configure({ ...spec, dataDir: './stranger', ledger: { url: 'env:LEDGER' } }, 'stranger.yaml');
    await Promise.all([pool.start(), pool.start('worker', '--control', '--config', 'second.yaml')]);
    expect(await pool.cli('worker', '--control', '--config', 'stranger.yaml')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('this worker has another key'),
    });

    const ids = (await pool.yard.submitAll(Array.from({ length: 20 }, () => ({ prompt: 'Work' })))).map(({ id }) => id);
    await postgres.dropConnections();
    expect(new Set((await pool.yard.wait(ids)).map(({ status }) => status))).toEqual(new Set(['succeeded']));
    expect((await pool.cli('audit', 'show', '--event', 'succeeded', '--json')).json().entries).toHaveLength(20);
    expect([(await pool.cli('audit', 'verify')).code, existsSync(join(pool.dir, 'data/ledger.db'))]).toEqual([
      0,
      false,
    ]);

    expect((await pool.cli('backup', 'yard.tar.gz')).code).toBe(0);
    pool.configure({ ...spec, dataDir: './moved' }, 'moved.yaml');
    expect((await pool.cli('restore', 'yard.tar.gz', '--config', 'moved.yaml')).stderr).toContain('already');
    pool.env.LEDGER = await postgres.freshDatabase();
    expect((await pool.cli('restore', 'yard.tar.gz', '--config', 'moved.yaml')).code).toBe(0);
    expect((await pool.cli('audit', 'verify', '--config', 'moved.yaml', '--json')).json()).toMatchObject({
      ok: true,
      chains: 23,
    });
  });
});
