/** Keeps a machine's logs and leftover worktrees within `storage`. It never removes work that has not been saved. */
import { readdir, rm, rmdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { toMs } from '../core/duration.js';
import { messageOf } from '../core/errors.js';
import type { Machine } from './machine.js';
import { isInUse, reclaimWorkspace } from './workspace.js';

export async function cleanUp(machine: Machine, nowMs: number, say: (message: string) => void): Promise<void> {
  await pruneLogs(machine, nowMs);
  for (const { path, modifiedMs } of await entriesOf(machine.dirs.worktrees)) {
    if (nowMs - modifiedMs < toMs(machine.config.storage.worktreeAge) || isInUse(path)) continue;
    await reclaimWorkspace(machine, path).catch((error: unknown) =>
      say(`Kept ${path}, as its edits cannot be saved: ${messageOf(error)}`),
    );
  }
}

/** The newest logs are kept, for as long and as far as the limits allow. */
async function pruneLogs({ dirs, config: { storage } }: Machine, nowMs: number): Promise<void> {
  const folders = await entriesOf(dirs.logs);
  const logs: Entry[] = [];
  for (const { path } of folders) logs.push(...(await entriesOf(path)));
  let total = 0;
  for (const { path, size, modifiedMs } of logs.toSorted((a, b) => b.modifiedMs - a.modifiedMs)) {
    total += size;
    if (total > storage.logsSize || nowMs - modifiedMs > toMs(storage.logAge)) await rm(path, { force: true });
  }
  // It fails on a folder that still has logs. One that was just made is about to get its first.
  for (const { path, modifiedMs } of folders) if (nowMs - modifiedMs > 60_000) await rmdir(path).catch(() => undefined);
}

interface Entry {
  path: string;
  size: number;
  modifiedMs: number;
}

async function entriesOf(dir: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const name of await readdir(dir).catch(() => [])) {
    const found = await stat(join(dir, name)).catch(() => undefined);
    if (found) entries.push({ path: join(dir, name), size: found.size, modifiedMs: found.mtimeMs });
  }
  return entries;
}
