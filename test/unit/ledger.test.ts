import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, it, onTestFinished } from 'vitest';
import { sha256 } from '../../core/digest.js';
import { bareView, initialSummary } from '../../core/view.js';
import { openLedger } from '../../ledger/database.js';
import { appendEntries, readEntries } from '../../ledger/entries.js';
import { addPolicy, currentPolicy } from '../../ledger/policies.js';
import { claimTask, saveTask } from '../../ledger/tasks.js';
import { policyOf } from './fixtures.js';

async function freshLedger() {
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-ledger-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const open = (pool = 'default') => openLedger(join(dir, 'ledger.db'), pool, 'normal');
  return { ledger: await open(), open };
}

describe('the ledger', () => {
  it('chains entries by hash, and appends nothing twice', async () => {
    const { ledger, open } = await freshLedger();
    const entry = (seq: number) => ({
      seq,
      at: 'now',
      role: 'tester' as const,
      event: 'e',
      message: `'); \0 \ud800 ${seq}`,
      data: { passed: true },
    });
    for (const batch of [
      [1, 2],
      [1, 2],
      [2, 3],
    ])
      await appendEntries(ledger, { subject: 's', chain: 'run' }, batch.map(entry));

    const rows = await readEntries(await open(), 's');
    expect(rows.map(({ seq }) => seq)).toEqual([1, 2, 3]);
    for (const [index, { hash, ...row }] of rows.entries()) {
      expect(row.previous_hash).toBe(rows[index - 1]?.hash ?? '');
      expect(sha256(row)).toBe(hash);
    }
  });

  it('gives an id to one workflow, and passes it on only from a dead letter', async () => {
    const { ledger, open } = await freshLedger();
    const view = bareView(initialSummary('t', null, 0), null);
    const claim = (more = {}, into = ledger) =>
      claimTask(into, { id: 't', contentHash: 'h', claimant: 'one', generation: 1, ...more }, view);
    expect([(await claim()).claimed, (await claim()).claimed]).toEqual([true, true]);
    expect(await claim({ claimant: 'two' })).toMatchObject({ claimed: false, sameContent: true });
    expect(await claim({ claimant: 'two', contentHash: 'x' })).toMatchObject({ claimed: false, sameContent: false });
    expect((await claim({ claimant: 'two', generation: 2 })).claimed).toBe(false);
    expect((await claim({ claimant: 'two' }, await open('other'))).claimed).toBe(true);

    await saveTask(ledger, { ...view, status: 'dead-lettered' });
    expect((await claim({ claimant: 'two', generation: 2 })).claimed).toBe(true);
    expect((await claim({ claimant: 'three', generation: 2 })).claimed).toBe(false);
  });

  it('never changes a version of the policy', async () => {
    const { ledger } = await freshLedger();
    const add = (attempts: number) =>
      addPolicy(ledger, { version: 1, policy: policyOf({ retry: { attempts } }), at: '', author: '', reason: '' });
    expect([await add(1), await add(1), await add(2)]).toEqual([true, true, false]);
    expect((await currentPolicy(ledger)).policy.retry.attempts).toBe(1);
  });

  it('refuses a file that a newer release has written', async () => {
    const { ledger, open } = await freshLedger();
    await sql`insert into kysely_migration values ('9999', '2099-01-01')`.execute(ledger.db);
    await expect(open()).rejects.toThrow('a newer Yardmaster wrote it');
  });
});
