/** Which of a pool's repositories a machine that joins can serve, and with which settings. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { emptyPush, git, withoutCredentials } from '../../activities/adapters/git/git.js';
import { remoteOf } from '../../client/config/remotes.js';
import { lookUp } from '../../client/connection/lookup.js';
import type { Session } from '../../client/connection/session.js';
import type { Policy, RepoRules } from '../../core/schemas/policy.js';
import { isSameRemote, readAddress } from '../../core/security/remote.js';
import { messageOf } from '../../core/util/errors.js';
import { clause } from '../../core/util/text.js';

export async function reachableRepos(
  session: Session,
  repos: Policy['repos'],
  say: (message: string) => void,
): Promise<Record<string, object>> {
  const found = await Promise.all(
    Object.entries(repos).map(async ([name, rules]) => {
      try {
        return [[name, await settingsOf(session, name, rules)] as const];
      } catch (error) {
        say(`warning: This machine will not serve ${name}: ${clause(messageOf(error), 600)}.`);
        return [];
      }
    }),
  );
  return Object.fromEntries(found.flat());
}

async function settingsOf(session: Session, repo: string, { remote, branch }: RepoRules): Promise<object> {
  if (remote === undefined) throw new Error('the pool has no remote on record for it');
  const serving = await lookUp(session, { kind: 'repo', repo }).catch(() => undefined);
  if (serving?.shares === false) {
    const fix = `There, set repos.${repo}.url to an address that both machines reach, and run yardmaster policy apply. Then run join here again`;
    throw new Error(`it is a folder on the machine that has it, or shareWork is off. ${fix}`);
  }
  const dir = await mkdtemp(join(tmpdir(), 'yardmaster-join-'));
  try {
    await git(['init', '--quiet', '--bare'], { cwd: dir });
    let failure: unknown;
    for (const url of await spellingsOf(remote)) {
      try {
        for (const args of [['ls-remote', '--exit-code', '--', url, `refs/heads/${branch}`], emptyPush(url)])
          await git([`--git-dir=${dir}`, ...args], { cwd: dir, stallMs: 15_000 });
        return { url, branch, ...serving?.portable };
      } catch (error) {
        failure ??= error;
      }
    }
    throw new Error(`git cannot both read and push to ${remote} from here. ${messageOf(failure)}`);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** The pool records no login, and its people may use different protocols. A checkout here shows which one works. */
async function spellingsOf(remote: string): Promise<string[]> {
  if (isAbsolute(remote)) return [pathToFileURL(remote).href];
  const { stdout } = await git(['remote', 'get-url', 'origin'], { cwd: process.cwd() }).catch(() => ({ stdout: '' }));
  const origin = stdout.trim();
  const isOwn = origin !== '' && isSameRemote(await remoteOf(origin), remote);
  const { protocol, host, path } = readAddress(remote);
  const onForge = `${host}${path.startsWith('/') ? '' : '/'}${path}`;
  const other = protocol === 'ssh' ? `https://${onForge}` : `git@${onForge.replace('/', ':')}`;
  return [...(isOwn ? [/^https?:/.test(origin) ? withoutCredentials(origin) : origin] : []), remote, other];
}
