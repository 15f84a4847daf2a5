/** The address of a repository, and whether two spellings are of one repository. */
import type { Policy } from '../schemas/policy.js';
import { entryOf, mapValues } from '../util/json.js';

interface Address {
  protocol: string;
  host: string;
  port: string;
  path: string;
  /** For SSH, the account in whose home a relative path starts. */
  account?: string;
}

const URL_FORM = /^([a-z+]+):\/\/(?:([^/]*)@)?(\[[^\]]*\]|[^/:]*)(?::(\d*))?(\/.*)?$/i;
const SCP_FORM = /^(?:([^/@]*)@)?(\[[^\]]*\]|[^/:]+):(.*)$/;
const DEFAULT_PORTS: Record<string, string> = { ssh: '22', http: '80', https: '443', git: '9418' };
/** What Azure DevOps and Bitbucket Server put in the path for one protocol only. */
const FORGE_PARTS = /^(v3|scm)\/(?=.+\/)|\/_git(?=\/)/g;
const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

export function readAddress(remote: string): Address {
  const [url, scp] = [URL_FORM.exec(remote), SCP_FORM.exec(remote)];
  const [, scheme = 'ssh', user, host = '', port = '', path = ''] =
    url ?? (scp ? ['', 'ssh', scp[1], scp[2], '', scp[3]] : ['', 'file', '', '', '', remote]);
  const protocol = scheme.toLowerCase().replace(/^git\+|\+git$/, '');
  const isRelative = protocol === 'ssh' && /^(?!\/)|^\/~\//.test(path);
  return {
    protocol,
    host: host.toLowerCase(),
    port: port === DEFAULT_PORTS[protocol] ? '' : port,
    path: isRelative ? path.replace(/^\/?~\//, '') : path,
    account: isRelative ? user : undefined,
  };
}

/** As `git@host:path` and `ssh://git@host/path` do. Neither can hold a password, or name a program for git to run. */
export const namesSshUser = (url: string): boolean => /^(ssh:\/\/)?\w[\w.-]*@\w[\w.-]*(:(?!:)|\/)/.test(url);

/** Without credentials. */
export function formatAddress({ protocol, host, port, path, account }: Address): string {
  if (protocol === 'file') return path;
  const place = `${account ? `${account}@` : ''}${host}`;
  if (protocol === 'ssh' && !path.startsWith('/'))
    return port ? `ssh://${place}:${port}/~/${path}` : `${place}:${path}`;
  return `${protocol}://${place}${port && `:${port}`}${path}`;
}

/** Each has been through git's `insteadOf` and ssh's aliases already. */
export function isSameRemote(first: string, second: string): boolean {
  const [a, b] = [readAddress(first), readAddress(second)];
  const bare = ({ path }: Address): string => path.replace(/\/*(\.git)?\/*$/, '');
  if (a.protocol === 'file' || b.protocol === 'file') {
    // On disk, `shop` and `shop.git` can be two repositories.
    const folder = ({ path }: Address): string => path.replace(/(\/\.git)?\/*$/, '');
    // One machine may reach by SSH what is a folder to another.
    return [a, b].every(({ protocol }) => ['file', 'ssh'].includes(protocol)) && folder(a) === folder(b);
  }
  // GitHub, GitLab and Bitbucket also take SSH on port 443, under a host name of its own.
  const hostOf = ({ host }: Address): string => host.replace(/^((alt)?ssh|www)\./, '').replace(LOOPBACK, 'localhost');
  const portOf = ({ host, port }: Address): string => (/^(alt)?ssh\./.test(host) && port === '443' ? '' : port);
  const nameOf = (address: Address): string => bare(address).replace(/^\/+/, '').replace(FORGE_PARTS, '').toLowerCase();
  const family = ({ protocol }: Address): string => protocol.replace('https', 'http');
  return (
    hostOf(a) === hostOf(b) &&
    nameOf(a) === nameOf(b) &&
    (family(a) !== family(b) || portOf(a) === portOf(b)) &&
    (!a.account || !b.account || a.account === b.account)
  );
}

/** A repository keeps the remote that it has in `earlier`, unless `policy` names another one. */
export function withRemotes(policy: Policy, earlier: Pick<Policy, 'repos'>): Policy {
  const repos = mapValues(policy.repos, (repo, name) => {
    const remote = entryOf(earlier.repos, name)?.remote;
    return remote !== undefined && isSameRemote(repo.remote ?? remote, remote) ? { ...repo, remote } : repo;
  });
  return { ...policy, repos };
}

export interface Remotes {
  repos: Record<string, { remote?: string }>;
}

/** Gives the repositories that have no remote on record the ones in `source`. */
export function withMissingRemotes(policy: Policy, source: Remotes): Policy {
  const repos = mapValues(policy.repos, (repo, name) => {
    const remote = repo.remote ?? entryOf(source.repos, name)?.remote;
    return remote === undefined ? repo : { ...repo, remote };
  });
  return { ...policy, repos };
}

/** Undefined if this machine may work on the repository: the pool has recorded no other remote than its own. */
export function wrongRemote(
  repo: string,
  pools: string | undefined,
  own: string | undefined,
  file: string,
): string | undefined {
  if (pools === undefined || own === undefined || isSameRemote(pools, own)) return undefined;
  const fix = `Mend repos.${repo}.url, or if the repository has moved, run yardmaster policy apply.`;
  return `The pool's repository ${repo} is ${pools}, but ${file} names ${own}. ${fix}`;
}
