/** One archive with the embedded server's database, the ledger and its key, and all undelivered work. */
import { execFile } from 'node:child_process';
import { copyFileSync, existsSync } from 'node:fs';
import { chmod, cp, link, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { sql } from 'kysely';
import Database from 'libsql';
import { currentUser } from '../client/connection/session.js';
import { VERSION } from '../core/protocol/version.js';
import type { Config } from '../core/schemas/config.js';
import { isoTime } from '../core/util/duration.js';
import { InputError, RefusedError, systemCodeOf } from '../core/util/errors.js';
import { field, isRecord, tryParseJson } from '../core/util/json.js';
import { copyLedger, poolsIn } from '../ledger/copy.js';
import { inTransaction, type Ledger, openLedger } from '../ledger/database.js';
import { recordRestore } from '../ledger/tables/restores.js';
import { ledgerFile, ledgerKeyFile, ledgerOf, withLedger } from './ledger.js';
import { VERSION_FILE } from './server/server-version.js';

const exec = promisify(execFile);
const OBJECTS = ['objects', 'lfs'];

export interface Manifest {
  format: 1;
  version: string;
  at: string;
  pools: string[];
  /** False for a pool on a cluster, which has backups of its own. */
  server: boolean;
  /** As `POOL/REPO`. */
  repos: string[];
}

/** Safe while the pool runs. Its ledger is locked for the time that the two databases take to copy. */
export async function backUp(config: Config, file: string): Promise<Manifest> {
  if (existsSync(file)) throw new InputError('file_exists', `${file} exists. Choose another name.`);
  if (!existsSync(dirname(file))) throw new InputError('no_folder', `There is no folder ${dirname(file)}.`);
  const draft = await mkdtemp(`${file}.draft-`);
  const dataDir = join(draft, 'data');
  try {
    const server = existsSync(join(config.dataDir, 'temporal.db'));
    const pools = await withLedger(config, async (live) => {
      const copy = await beside(live, dataDir);
      // With the ledger held still, it has all that Temporal's copy takes it to have, and nothing more than a retry explains.
      return inTransaction(live, async (locked) => {
        if (locked.dialect === 'postgres')
          await sql`set local idle_in_transaction_session_timeout = 0`.execute(locked.db);
        if (server) snapshot(join(config.dataDir, 'temporal.db'), join(dataDir, 'temporal.db'));
        const all = locked.dialect === 'sqlite' ? await poolsIn(locked) : [config.pool];
        await copyLedger(locked, copy, all);
        // The driver closes a file only when it collects its statements. That must find nothing left to write.
        await sql`PRAGMA journal_mode = DELETE`.execute(copy.db);
        return all;
      }).finally(() => copy.db.destroy());
    });
    await copyLive(join(config.dataDir, VERSION_FILE), join(dataDir, VERSION_FILE));
    if (config.ledger.key === undefined) await cp(ledgerKeyFile(config), ledgerKeyFile({ dataDir }));
    const repos = (await Promise.all(pools.map((pool) => copyClones(config.dataDir, dataDir, pool)))).flat();
    const manifest: Manifest = { format: 1, version: VERSION, at: isoTime(Date.now()), pools, server, repos };
    await writeFile(join(dataDir, 'backup.json'), JSON.stringify(manifest));
    await exec('tar', ['-czf', '../archive', '.'], { cwd: dataDir }).catch((error: unknown) => {
      // It says so when a file's time has changed. git does that to an object that it would write again.
      if (field(error, 'code') !== 1) throw error;
    });
    await chmod(join(draft, 'archive'), 0o600);
    await rename(join(draft, 'archive'), file);
    return manifest;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

export async function restore(config: Config, file: string): Promise<Manifest> {
  const { dataDir } = config;
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  if ((await readdir(dataDir)).length > 0) {
    throw new RefusedError(
      'not_empty',
      `${dataDir} is not empty. Move it away, or set another dataDir: a restore overwrites nothing.`,
    );
  }
  const draft = await mkdtemp(join(dataDir, 'restoring-'));
  try {
    const manifest = await unpack(file, draft);
    if (!manifest.pools.includes(config.pool)) {
      throw new InputError('wrong_pool', `${file} has no pool ${config.pool}. It has: ${manifest.pools.join(', ')}.`);
    }
    if (config.ledger.url !== undefined) await intoPostgres(config, draft);
    for (const name of await readdir(draft))
      if (name !== 'backup.json') await rename(join(draft, name), join(dataDir, name));
    await withLedger(config, (ledger) => recordRestore(ledger, manifest.at, currentUser()));
    return manifest;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function unpack(file: string, dir: string): Promise<Manifest> {
  const read = async (): Promise<string> =>
    exec('tar', ['-xzf', file, '--no-same-owner'], { cwd: dir }).then(() => readFile(join(dir, 'backup.json'), 'utf8'));
  const manifest = tryParseJson(await read().catch(() => ''));
  const isManifest = (value: unknown): value is Manifest => isRecord(value) && value.format === 1;
  if (isManifest(manifest)) return manifest;
  throw new InputError(
    'bad_backup',
    `${file} is missing or damaged, is no backup of Yardmaster, or a newer one made it.`,
  );
}

async function intoPostgres(config: Config, dir: string): Promise<void> {
  const live = await ledgerOf({ ...config, dataDir: dir }, { create: true });
  const copy = await beside(live, dir);
  try {
    if ((await poolsIn(live)).includes(config.pool))
      throw new RefusedError('not_empty', `The database of ledger.url has pool ${config.pool} already.`);
    await copyLedger(copy, live, [config.pool]);
  } finally {
    await Promise.all([live.db.destroy(), copy.db.destroy()]);
  }
  for (const suffix of ['', '-wal', '-shm']) await rm(ledgerFile({ dataDir: dir }) + suffix, { force: true });
}

/** The SQLite ledger in a folder, for the same pool. */
function beside(ledger: Ledger, dataDir: string): Promise<Ledger> {
  return openLedger({ file: ledgerFile({ dataDir }), sync: 'normal', waitsForLock: true }, ledger);
}

/** The files themselves, while writers wait. `VACUUM INTO` cannot rebuild Temporal's schema, which quotes text as names. */
function snapshot(from: string, to: string): void {
  const database = new Database(from);
  try {
    database.exec('PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE');
    for (const suffix of ['', '-wal']) if (existsSync(from + suffix)) copyFileSync(from + suffix, to + suffix);
    database.exec('ROLLBACK');
  } finally {
    database.close();
  }
}

/** Refs before objects: git removes no object here, so each ref that is copied then has all of its own. */
async function copyClones(from: string, to: string, pool: string): Promise<string[]> {
  const folder = join('pools', pool, 'repos');
  const clones = (await readdir(join(from, folder)).catch(() => [])).filter((name) => name.endsWith('.git'));
  for (const clone of clones) {
    const names = await readdir(join(from, folder, clone));
    for (const name of [...names.filter((other) => !OBJECTS.includes(other)), 'objects', 'lfs/objects'])
      await copyLive(join(from, folder, clone, name), join(to, folder, clone, name));
  }
  return clones.map((clone) => `${pool}/${clone.slice(0, -'.git'.length)}`);
}

/** Passes over locks, files in the making, and what goes away while it is read. */
async function copyLive(from: string, to: string): Promise<void> {
  if (/\.lock$|\/tmp_[^/]*$/.test(from)) return;
  try {
    const names = await readdir(from).catch((error: unknown) =>
      systemCodeOf(error) === 'ENOTDIR' ? undefined : Promise.reject(error),
    );
    await mkdir(names ? to : dirname(to), { recursive: true });
    // An object never changes, so it needs no copy.
    if (!names) await (from.includes('/objects/') ? link(from, to).catch(() => cp(from, to)) : cp(from, to));
    for (const name of names ?? []) await copyLive(join(from, name), join(to, name));
  } catch (error) {
    if (systemCodeOf(error) !== 'ENOENT') throw error;
  }
}
