/** Where this machine's git would really push each repository. */
import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cloneFolder } from '../../core/protocol/names.js';
import type { Config } from '../../core/schemas/config.js';
import type { Policy } from '../../core/schemas/policy.js';
import { formatAddress, readAddress, withMissingRemotes } from '../../core/security/remote.js';
import { readSetting } from '../connection/keys.js';

/** Empty if the command fails. */
async function ask(program: string, args: string[]): Promise<string> {
  const asked = promisify(execFile)(program, args, { cwd: '/', timeout: 10_000 });
  asked.child.stdin?.end();
  return asked.then(
    ({ stdout }) => stdout.trim(),
    () => '',
  );
}

export type LocalConfig = Pick<Config, 'pool'> &
  Partial<Pick<Config, 'policy' | 'agents' | 'repos' | 'dataDir' | 'file' | 'policyAsOf' | 'holdsPolicy'>>;

/** The file's policy, with the remote of each repository whose `url` this machine can read. */
export async function policyWithRemotes({
  policy,
  repos = {},
  pool,
  dataDir,
}: LocalConfig & Pick<Config, 'policy'>): Promise<Policy> {
  const resolve = async (name: string, url: string): Promise<string> =>
    remoteOf(readSetting(url, `repos.${name}.url`), dataDir && cloneFolder({ dataDir, pool }, name));
  const found = Object.entries(repos).map(
    async ([name, { url }]) => [name, { remote: await resolve(name, url).catch(() => undefined) }] as const,
  );
  return withMissingRemotes(policy, { repos: Object.fromEntries(await Promise.all(found)) });
}

/** git's settings can depend on where a repository lies, so they are read as the `clone` that pushes would read them. */
export async function remoteOf(given: string, clone = ''): Promise<string> {
  const gitConfig = (...args: string[]): Promise<string> =>
    ask('git', [...(existsSync(clone) ? [`--git-dir=${clone}`] : []), 'config', ...args]);
  // A remote helper's name comes first, as in `helper::https://…`.
  const url = rewritten(given, await gitConfig('-z', '--get-regexp', '^url\\..*insteadof$')).replace(/^[\w+.-]+::/, '');
  const address = readAddress(url);
  if (address.protocol === 'file') {
    const path = url.startsWith('file://') ? fileURLToPath(url) : url;
    // As git does, if the folder is not there by that name.
    const found = [path, `${path}.git`].find((folder) => existsSync(folder));
    return found === undefined ? path : realpathSync(found);
  }
  if (address.protocol !== 'ssh' || address.host.startsWith('-')) return formatAddress(address);
  const ssh = process.env.GIT_SSH_COMMAND || (await gitConfig('core.sshCommand')) || '"${GIT_SSH:-ssh}"';
  // An alias is matched as it is written, capitals and all.
  const alias = url.slice(url.toLowerCase().indexOf(address.host)).slice(0, address.host.length);
  const settings = await ask('/bin/sh', ['-c', `${ssh} -G "$@"`, 'ssh', alias]);
  const setting = (name: string): string | undefined => new RegExp(`^${name} (.+)$`, 'm').exec(settings)?.[1];
  const host = setting('hostname')?.replace(/^(?!\[).*:.*$/, '[$&]') ?? address.host;
  const port = address.port || (setting('port') ?? '').replace(/^22$/, '');
  const account = address.path.startsWith('/') ? undefined : (address.account ?? setting('user'));
  return formatAddress({ ...address, host: host.toLowerCase(), port, account });
}

/** By git's `pushInsteadOf`, or else its `insteadOf`. The longest match counts. */
function rewritten(url: string, settings: string): string {
  const rules = settings.split('\0').flatMap((entry) => {
    const [, base = '', push, prefix] = /^url\.(.*)\.(push)?insteadof\n(.*)$/s.exec(entry) ?? [];
    return prefix !== undefined && url.startsWith(prefix) ? [{ base, prefix, isPush: Number(push !== undefined) }] : [];
  });
  const [rule] = rules.toSorted((a, b) => b.isPush - a.isPush || b.prefix.length - a.prefix.length);
  return rule ? rule.base + url.slice(rule.prefix.length) : url;
}
