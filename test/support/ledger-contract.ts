/** What the ledger has to do, on SQLite and on PostgreSQL alike. */
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Cipher } from '../../client/connection/cipher.js';
import { bearerOf, makeToken } from '../../console/tokens.js';
import { extend, WHOLE } from '../../core/audit/verify.js';
import { sha256 } from '../../core/review/digest.js';
import { Signer } from '../../core/security/signing.js';
import { bareView, initialSummary } from '../../core/task/view.js';
import { type Ledger, type Location, openLedger } from '../../ledger/database.js';
import { enterToken } from '../../ledger/questions.js';
import { addDependencies } from '../../ledger/tables/dependencies.js';
import { appendEntries, type Entry, readEntries } from '../../ledger/tables/entries.js';
import { readWaiting } from '../../ledger/tables/history.js';
import { claimNonce } from '../../ledger/tables/nonces.js';
import { addPolicy, currentPolicy } from '../../ledger/tables/policies.js';
import { claimTask, readTask, saveTask } from '../../ledger/tables/tasks.js';
import { joinQueue, leaveQueue, readQueue } from '../../ledger/tables/merge-queue.js';
import { verifyLedger } from '../../ledger/verify.js';
import { policyOf } from './fixtures.js';

const signer = new Signer(generateKeyPairSync('ed25519').privateKey);
const entry = (seq: number) => ({
  seq,
  at: 'now',
  role: 'tester' as const,
  event: 'e',
  message: `\u0001x '); \0 \ud800 ${seq}`,
  data: { text: '\0' },
});
const append = (ledger: Ledger, chain: string, ...seqs: number[]) =>
  appendEntries(ledger, { subject: `task/${chain}`, chain }, seqs.map(entry));
const version = (number: number, attempts: number, share = 100) => ({
  version: number,
  policy: policyOf({ retry: { attempts } }),
  at: '',
  author: '',
  reason: '',
  share,
  change: '',
});

async function entriesOf(ledger: Ledger) {
  const entries: Entry[] = [];
  for await (const one of readEntries(ledger)) entries.push(one);
  return entries;
}

export function ledgerContract(freshLocation: () => Promise<Location>) {
  async function fresh() {
    const location = await freshLocation();
    const open = async (pool = 'default', sealer = new Cipher()) => {
      const ledger = await openLedger(location, { pool, signer, sealer });
      onTestFinished(() => ledger.db.destroy());
      return ledger;
    };
    return { ledger: await open(), open };
  }

  it('does not verify a chain that has a gap', async () => {
    const { ledger } = await fresh();
    await append(ledger, 'a', 1, 2, 4);
    expect((await verifyLedger(ledger)).faults).toEqual([expect.stringContaining('was never written')]);
  });

  it('appends nothing twice, and verifies, also when many write at once', async () => {
    const { ledger, open } = await fresh();
    const chains = Array.from({ length: 20 }, (_, index) => `run-${index}`);
    for (const batch of [
      [1, 2],
      [1, 2],
      [2, 3],
    ])
      await Promise.all(chains.flatMap((chain) => [append(ledger, chain, ...batch), append(ledger, chain, ...batch)]));
    await append(await open('other'), 'elsewhere', 1);
    expect(await verifyLedger(await open())).toMatchObject({ ok: true, entries: 60, chains: 20, faults: [] });
  });

  it('finds what waits for a person, and not what has ended since', async () => {
    const { ledger } = await fresh();
    for (const [id, events] of Object.entries({ open: ['opened'], ended: ['opened', 'rejected'] })) {
      await claimTask(
        ledger,
        { id, contentHash: '', claimant: id, generation: 1 },
        { ...bareView(initialSummary(id, {}, 0), {}), status: 'escalated' },
      );
      await appendEntries(
        ledger,
        { subject: `task/${id}`, chain: id },
        events.map((event, index) => ({ ...entry(index + 1), event })),
      );
    }
    expect(await readWaiting(ledger, [])).toMatchObject([{ id: 'open' }]);
  });

  it('opens one of format 0001 whole, and can then keep tokens', async () => {
    const { ledger, open } = await fresh();
    await append(ledger, 'a', 1, 2);
    for (const table of ['tokens', 'cars', 'waiting']) await sql`drop table ${sql.id(table)}`.execute(ledger.db);
    await sql`alter table policies drop column source`.execute(ledger.db);
    await sql`delete from kysely_migration where name > '0001'`.execute(ledger.db);
    const migrated = await open();
    const { token, entry } = makeToken(migrated.pool, { name: 'ada', scopes: ['read'], lifeMs: 3_600_000 });
    await enterToken(migrated, entry, 'ada');
    expect(await bearerOf(migrated, token)).toMatchObject({ name: 'ada', scopes: ['read'] });
    expect(await verifyLedger(migrated)).toMatchObject({ ok: true, entries: 3 });
  });

  const TAMPERING: [string, string[], RegExp][] = [
    [
      'an edited entry',
      ["update entries set message = 'approved' where position = 2"],
      /Entry 2 \(task\/a, e\) has been edited/,
    ],
    ['a removed entry', ['delete from entries where position = 2'], /Entry 3 .* follows entry 1/],
    [
      'a removed end',
      ['delete from entries where position = 5'],
      /removed from the audit: 6 were signed|follows entry 4/,
    ],
    [
      'a removed run with its head',
      [
        "delete from entries where chain = 'b'",
        "delete from heads where chain = 'b'",
        'update entries set position = 4 where position = 6',
      ],
      /removed from the audit/,
    ],
    [
      "two entries in each other's place",
      [
        [3, 99],
        [4, 3],
        [99, 4],
      ].map(([from, to]) => `update entries set position = ${to} where position = ${from}`),
      /not the ones that were signed/,
    ],
    ['no heads', ['delete from heads'], /signed head of the audit is missing/],
    [
      'an edited policy',
      ['update policies set policy = replace(policy, \'"attempts":1\', \'"attempts":9\')'],
      /Policy version 1 has been edited/,
    ],
  ];
  it.each(TAMPERING)('finds %s, also after more has been written', async (_, statements, fault) => {
    const { ledger } = await fresh();
    await append(ledger, 'a', 1, 2, 3);
    await append(ledger, 'b', 1, 2);
    await addPolicy(ledger, version(1, 1));
    for (const statement of statements) await sql.raw(statement).execute(ledger.db);
    expect((await verifyLedger(ledger)).faults.join('\n')).toMatch(fault);
    await append(ledger, 'c', 1);
    expect((await verifyLedger(ledger)).ok).toBe(false);
  });

  it('does not sign on top of a forgery whose hashes have all been made to fit', async () => {
    const { ledger } = await fresh();
    await append(ledger, 'a', 1);
    const { kind, position, hash: _, ...link } = (await entriesOf(ledger))[0]!;
    const hash = sha256({ ...link, message: 'forged' });
    await ledger.db.updateTable('entries').set({ message: 'forged', hash }).execute();
    await ledger.db.updateTable('heads').set({ hash }).where('chain', '=', 'a').execute();
    await ledger.db
      .updateTable('heads')
      .set({ hash: extend('', hash) })
      .where('chain', '=', WHOLE)
      .execute();
    expect((await verifyLedger(ledger)).faults).toContainEqual(expect.stringContaining('is not signed by'));
    await append(ledger, 'a', 2);
    expect((await verifyLedger(ledger)).ok).toBe(false);
  });

  it('reads what was written before encryption and under an older key, and says which key it lacks', async () => {
    const { ledger, open } = await fresh();
    for (const name of ['OLD', 'NEW']) vi.stubEnv(name, randomBytes(32).toString('base64'));
    onTestFinished(() => void vi.unstubAllEnvs());
    await append(ledger, 'a', 1);
    await append(await open('default', new Cipher({ keys: { old: 'env:OLD' }, use: 'old' })), 'a', 2);
    const rotated = await open('default', new Cipher({ keys: { old: 'env:OLD', new: 'env:NEW' }, use: 'new' }));
    await append(rotated, 'a', 3);
    expect(await verifyLedger(rotated)).toMatchObject({ ok: true, entries: 3 });
    const stored = await ledger.db.selectFrom('entries').select('message').orderBy('position').execute();
    expect(stored.map(({ message }) => message.includes("');"))).toEqual([true, false, false]);
    await expect(
      entriesOf(await open('default', new Cipher({ keys: { old: 'env:NEW' }, use: 'old' }))),
    ).rejects.toThrow('"old", which has another value here');
  });

  it('gives an id to one workflow, and passes it on only from a dead letter', async () => {
    const { ledger, open } = await fresh();
    const view = bareView(initialSummary('t', { prompt: 'With \0 in it' }, 0), null);
    const claim = (more = {}, into = ledger) =>
      claimTask(into, { id: 't', contentHash: 'h', claimant: 'one', generation: 1, ...more }, view);
    expect([(await claim()).claimed, (await claim()).claimed]).toEqual([true, true]);
    expect(await claim({ claimant: 'two' })).toMatchObject({ claimed: false, sameContent: true });
    expect(await claim({ claimant: 'two', contentHash: 'x' })).toMatchObject({ claimed: false, sameContent: false });
    expect((await claim({ claimant: 'two', generation: 2 })).claimed).toBe(false);
    expect((await claim({ claimant: 'two' }, await open('other'))).claimed).toBe(true);
    expect(await readTask(ledger, 't')).toEqual(view);

    await saveTask(ledger, { ...view, status: 'dead-lettered' });
    const rivals = await Promise.all(['two', 'three'].map((claimant) => claim({ claimant, generation: 2 })));
    expect(rivals.filter(({ claimed }) => claimed)).toHaveLength(1);
  });

  it('never changes a version of the policy, and tells a trial from the stable one', async () => {
    const { ledger } = await fresh();
    expect([await addPolicy(ledger, version(1, 1)), await addPolicy(ledger, version(1, 2))]).toEqual([true, false]);
    await addPolicy(ledger, version(2, 5, 20));
    expect(await currentPolicy(ledger)).toMatchObject({
      version: 1,
      policy: { retry: { attempts: 1 } },
      trial: { version: 2, share: 20 },
    });
    await addPolicy(ledger, version(3, 5));
    expect(await currentPolicy(ledger)).toMatchObject({ version: 3, trial: undefined });
  });

  it('keeps queues in order, circles out, and a nonce for its first claimant', async () => {
    const { ledger } = await fresh();
    for (const task of ['z', 'a', 'z', 'm']) await joinQueue(ledger, 'main', { task, at: '' });
    await leaveQueue(ledger, 'a');
    expect((await readQueue(ledger, 'main')).map(({ task }) => task)).toEqual(['z', 'm']);
    const links = [
      await addDependencies(ledger, 'b', ['a']),
      await addDependencies(ledger, 'c', ['b']),
      await addDependencies(ledger, 'a', ['x', 'c']),
    ];
    expect(links).toEqual([undefined, undefined, 'c']);
    expect([
      await claimNonce(ledger, 'n', '1'),
      await claimNonce(ledger, 'n', '1'),
      await claimNonce(ledger, 'n', '2'),
    ]).toEqual([true, true, false]);
  });

  it('refuses a database that a newer release has written', async () => {
    const { ledger, open } = await fresh();
    await sql`insert into kysely_migration values ('9999', '2099-01-01')`.execute(ledger.db);
    await expect(open()).rejects.toThrow('a newer Yardmaster wrote it');
  });
}
