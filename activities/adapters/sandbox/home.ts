/** The HOME of a confined program, and the account that it sees. */
import { lstatSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { INSIDE_IDS } from '../network/private-network.js';

/** The same for every task, so that what `setup` has put there still works when it comes from the cache. */
export const HOME = '/run/yardmaster/home';

/** In place of this machine's own. */
export function systemFiles(user: string): Record<string, string> {
  const { uid, gid } = INSIDE_IDS;
  const name = user === 'root' ? 'yardmaster' : user;
  return {
    '/etc/passwd': `root:x:0:0::/root:/bin/sh\n${name}:x:${uid}:${gid}::${HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n`,
    '/etc/group': `root:x:0:\n${name}:x:${gid}:\nnogroup:x:65534:\n`,
    '/etc/hosts': `127.0.0.1 localhost ${hostname()}\n::1 localhost\n`,
    '/etc/resolv.conf': 'nameserver 127.0.0.1\n',
  };
}

/**
 * Makes a link in a task's HOME, while nothing runs there. What ran before may have left links of its own, to lead this
 * process elsewhere, so whatever is in the way and is no folder is removed.
 */
export function linkInHome(home: string, path: string, target: string): void {
  const parts = path.split('/');
  let folder = home;
  for (const part of parts.slice(0, -1)) {
    folder = join(folder, part);
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) continue;
    rmSync(folder, { force: true });
    mkdirSync(folder);
  }
  rmSync(join(home, path), { recursive: true, force: true });
  symlinkSync(target, join(home, path));
}
