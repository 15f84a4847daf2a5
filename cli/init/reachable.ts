/** Which of a pool's repositories a machine that joins can serve, and with which settings. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { emptyPush, git, withoutCredentials } from '../../activities/adapters/git/git.js';
import { remoteOf } from '../../client/config/remotes.js';
import { lookUp } from '../../client/connection/lookup.js';
import type { Session } from '../../client/connection/session.js';
import type { RepoWorker } from '../../core/protocol/lookup.js';
import { isLoopback } from '../../core/schemas/operations.js';
import type { Policy, RepoRules } from '../../core/schemas/policy.js';
import { FORGE_KINDS } from '../../core/schemas/services.js';
import { isSameRemote, namesSshUser, readAddress } from '../../core/security/remote.js';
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

async function settingsOf(session: Session, repo: string, { remote, branch, deliver }: RepoRules): Promise<object> {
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
    for (const url of await spellingsOf(remote, serving?.sshUrl)) {
      try {
        for (const args of [['ls-remote', '--exit-code', '--', url, `refs/heads/${branch}`], emptyPush(url)])
          await git([`--git-dir=${dir}`, ...args], { cwd: dir, stallMs: 15_000 });
        return { url, branch, ...(serving && takenOver(serving, deliver)) };
      } catch (error) {
        failure ??= error;
      }
    }
    const fix = 'If it has another address here, run join in a checkout that has that as its origin';
    throw new Error(`git cannot both read and push to ${remote} from here. ${clause(messageOf(failure), 300)}. ${fix}`);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Nothing that another machine says may name a secret of this one, or open its ports and files to the pool's work. */
function takenOver({ hooks, forge, network }: RepoWorker, deliver: RepoRules['deliver']): object {
  const kind = FORGE_KINDS.find((one) => one === forge?.kind);
  const isNamed = deliver === 'pr' || kind !== 'github' || (forge?.api ?? forge?.repo) !== undefined;
  const hosts = network?.filter((host) => /^(\*\.)?[a-z][\w.-]*$/i.test(host) && !isLoopback(host));
  return {
    ...(hooks === false && { hooks }),
    ...(kind && isNamed && { [kind]: { api: forge?.api, repo: forge?.repo } }),
    ...(network && !network.includes('*') && { sandbox: { network: hosts } }),
  };
}

/** The pool records no login, and its people may use different protocols. A checkout here shows which one works. */
async function spellingsOf(remote: string, sshUrl = ''): Promise<string[]> {
  const { stdout } = await git(['remote', 'get-url', 'origin'], { cwd: process.cwd() }).catch(() => ({ stdout: '' }));
  const origin = stdout.trim();
  const given = [withoutCredentials(origin), namesSshUser(sshUrl) ? sshUrl : ''].filter(Boolean);
  const known = await Promise.all(given.map(async (url) => (isSameRemote(await remoteOf(url), remote) ? [url] : [])));
  if (isAbsolute(remote)) return [...known.flat().filter(namesSshUser), pathToFileURL(remote).href];
  const { protocol, host, path } = readAddress(remote);
  const onForge = `${host}${path.startsWith('/') ? '' : '/'}${path}`;
  const other = protocol === 'ssh' ? `https://${onForge}` : `git@${onForge.replace('/', ':')}`;
  return [...known.flat(), remote, other];
}
