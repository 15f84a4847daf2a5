/** Confines a program with bubblewrap: `docs/security.md` says what it can and cannot do. */
import { mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import type { SandboxSettings } from '../../../core/schemas/protection.js';
import { namespacePrograms } from '../network/bubblewrap.js';
import { Gateway } from './gateway.js';
import { HOME, linkInHome, systemFiles } from './home.js';
import { FileView, follow, HARDWARE, isWithin, type Mount, privateSystemFiles, SYSTEM } from './mounts.js';
import { type Command, filesNamedBy, isFile, scriptsOf } from './named-files.js';
import { ANYWHERE, formatTarget, type Target, targetOf } from './reach.js';
import { Refusals } from './refusals.js';
import { registriesOf } from './registries.js';
import { toolchainsOn } from './toolchains.js';

export interface Confinement {
  /** Where `settings` are written, as in `repos.shop`. */
  key: string;
  settings: SandboxSettings;
  /** Kept out of sight even if they lie within something that is shown: `dataDir`, and files of keys. */
  hidden: string[];
  /** The pool's own services. */
  closed: Target[];
  /** The attempt's folder. Its `home` is the program's HOME, and the sandbox's own files go beside that. */
  workspace: string;
  /** What it needs beside its working folder. These may lie within what is hidden. */
  mounts: Mount[];
  /** Links to make in its HOME, by their paths there. */
  links?: Record<string, string>;
  /** URLs from its own settings. They are part of the default's reach, even on loopback. */
  addresses?: string[];
}

export interface Sandbox extends Command {
  /** What the boundary refused and how to allow it, going by the program's output too. */
  explain(output: string): Promise<string | undefined>;
  /** Call it when all that ran in it has ended. */
  release(): void;
}

/** bubblewrap's own processes above the program. The sandbox dies with either. */
export const WRAPPERS = 2;

const SETTINGS = '/run/yardmaster/settings';
/** pnpm keeps its store on the mount that the project is on, which would be the worktree itself. */
const PNPM_STORE = `${HOME}/.local/share/pnpm/store`;

export async function confine(
  confinement: Confinement,
  command: Command,
  say: (text: string) => void,
): Promise<Sandbox> {
  const { key, settings, hidden, closed, workspace } = confinement;
  const { bwrap } = namespacePrograms();
  const userHome = command.env.HOME ?? homedir();
  const toolchains = toolchainsOn(command.env.PATH ?? '', userHome);
  const registries = registriesOf(userHome, command.env);
  const env = { ...toolchains.env, ...registries.env, ...command.env };

  const own = mkdtempSync(join(workspace, 'sandbox-'));
  const write = (path: string, text: string): string => {
    mkdirSync(dirname(join(own, path)), { recursive: true });
    writeFileSync(join(own, path), text);
    return join(own, path);
  };
  // Codex runs each command in a login shell, where /etc/profile puts the system's own PATH back.
  const profile = env.PATH === undefined ? '' : `export PATH='${env.PATH.replaceAll("'", "'\\''")}'\n`;
  const homeFiles = {
    ...registries.files,
    '.profile': profile,
    '.zprofile': profile,
    '.config/pnpm/rc': `store-dir=${PNPM_STORE}\n`,
  };
  for (const [path, text] of Object.entries(homeFiles)) write(join('settings', path), text);
  const home = join(workspace, 'home');
  const links = {
    ...Object.fromEntries(Object.keys(homeFiles).map((path) => [path, join(SETTINGS, path)])),
    ...linksTo([...toolchains.inHome, ...scriptsOf(command, userHome), ...settings.read, ...settings.write], userHome),
    ...confinement.links,
  };
  mkdirSync(home, { recursive: true });
  for (const [path, target] of Object.entries(links)) linkInHome(home, path, target);

  const named = [...filesNamedBy({ ...command, env }, userHome), ...registries.paths.flatMap(supportFiles)];
  const secret = hidden.flatMap((path) => follow(path) ?? []);
  const as = (access: Mount['access'], paths: readonly string[]): Mount[] => paths.map((path) => ({ path, access }));
  const view = new FileView([
    ...as('empty', ['/tmp', '/var/tmp']),
    ...as('read', [...SYSTEM, ...HARDWARE, ...toolchains.read, ...settings.read]),
    ...as(
      'read',
      named.filter((path) => !secret.some((folder) => isWithin(follow(path) ?? path, folder))),
    ),
    ...as('write', settings.write),
    ...as('hide', [...hidden, ...privateSystemFiles()]),
    ...Object.entries(systemFiles(env.USER ?? 'yardmaster')).map(([path, text]): Mount => ({
      path,
      access: 'read',
      from: write(path, text),
    })),
    { path: HOME, access: 'write', from: home },
    { path: SETTINGS, access: 'write', from: join(own, 'settings') },
    { path: command.cwd, access: 'write' },
    ...confinement.mounts,
  ]);

  const addresses = settings.network.includes(ANYWHERE)
    ? [...registries.addresses, ...(confinement.addresses ?? [])]
    : [];
  const targets = addresses.flatMap((address) => targetOf(address) ?? []).map(formatTarget);
  const reach = { network: [...new Set([...settings.network, ...targets])], closed };
  const refusals = new Refusals({ key, settings, reach, hidden }, view);
  const args = [
    ['--unshare-all', '--unshare-user', '--share-net', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'],
    [...view.args, '--proc', '/proc', '--dev', '/dev', '--remount-ro', '/', '--chdir', command.cwd],
  ].flat();
  const gateway = await Gateway.take({ ...reach, proxies: registries.proxies }, (target, why) => {
    if (refusals.addHost(target, why)) say(`[yardmaster: ${formatTarget(target)} is not under sandbox.network]\n`);
  });
  return {
    argv: gateway.network.command([bwrap, ...args, '--', ...command.argv]),
    cwd: command.cwd,
    env: { ...env, ...gateway.environment, HOME, TMPDIR: '/tmp', pnpm_config_store_dir: PNPM_STORE },
    async explain(output) {
      await refusals.readComplaints(output, (address) => gateway.names.hostAt(address));
      return refusals.describe();
    },
    release() {
      gateway.release();
      // What is left goes with the workspace.
      void rm(own, { recursive: true, force: true }).catch(() => undefined);
    },
  };
}

/** A program looks for `~/.m2` in its own HOME, so what is shown of the user's has a link there. */
function linksTo(paths: readonly string[], userHome: string): Record<string, string> {
  const shown = paths
    .filter((path) => follow(path) && isWithin(path, userHome))
    .flatMap((path) => (relative(userHome, path) ? [path] : readdirSync(path).map((name) => join(path, name))));
  const outermost = shown.filter((path) => !shown.some((other) => other !== path && isWithin(path, other)));
  return Object.fromEntries(outermost.map((path) => [relative(userHome, path), path]));
}

/** A file of certificates, or the headers in npm's `nodedir`. */
const supportFiles = (path: string): string[] => (isFile(path) ? [path] : [join(path, 'include')]);
