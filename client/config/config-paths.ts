/** Relative paths in a configuration start at its file, wherever the command is run. */
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { sha256 } from '../../core/review/digest.js';
import type { AgentSettings, ConfigDocument, NotifierSettings } from '../../core/schemas/config.js';
import type { SandboxSettings } from '../../core/schemas/protection.js';
import type { HostSettings } from '../../core/schemas/traffic.js';
import { readReference } from '../../core/security/secret-reference.js';
import { INTERPRETER } from '../../core/util/interpreter.js';
import { mapValues } from '../../core/util/json.js';

const EXPLICITLY_RELATIVE = /^(\.\.?|~)\//;
/** `https://…`, `ssh://…` or `git@host:path`. */
const GIT_URL = /^[^/]+:/;

export function withAbsolutePaths(config: ConfigDocument, file: string): ConfigDocument & { dataDir: string } {
  const path = (text: string): string =>
    resolve(
      dirname(file),
      text.replace(/^~(?=\/|$)/, () => homedir()),
    );
  const setting = (text: string): string => {
    const reference = readReference(text);
    return reference?.source === 'file' ? `file:${path(reference.name)}` : text;
  };
  const settings = (table: Record<string, string>): Record<string, string> => mapValues(table, setting);
  const program = (text: string): string => (text.includes('/') ? path(text) : text);
  // Any other argument, such as `src/`, is left for the agent to find in its worktree.
  const argument = (text: string): string => (EXPLICITLY_RELATIVE.test(text) ? path(text) : text);
  const command = ([first = '', ...rest]: string[]): string[] => {
    const isScript = (text: string, index: number): boolean =>
      index === 0 && INTERPRETER.test(first) && isFile(path(text));
    return [program(first), ...rest.map((text, index) => (isScript(text, index) ? path(text) : argument(text)))];
  };

  const confined = <T extends { sandbox?: SandboxSettings | false }>(given: T): T => {
    const { sandbox = config.sandbox } = given;
    return {
      ...given,
      sandbox: sandbox && { ...sandbox, read: sandbox.read.map(path), write: sandbox.write.map(path) },
    };
  };

  const agent = (given: AgentSettings): AgentSettings => {
    if (given.kind === 'http') return { ...given, url: setting(given.url), headers: settings(given.headers) };
    if ('run' in given) return { ...given, run: command(given.run), env: settings(given.env) };
    return {
      ...given,
      program: given.program && program(given.program),
      args: given.args.map(argument),
      env: settings(given.env),
    };
  };
  const host = ({ proxy, metrics }: HostSettings): HostSettings => ({
    proxy: {
      ...proxy,
      file: path(proxy.file),
      program: proxy.program && program(proxy.program),
      ...(proxy.kind === 'nginx' && { check: command(proxy.check), reload: command(proxy.reload) }),
      ...(proxy.kind === 'haproxy' && { check: proxy.check && command(proxy.check), socket: path(proxy.socket) }),
    },
    metrics: {
      ...metrics,
      ...(metrics.kind === 'access-log' && { file: path(metrics.file) }),
      ...(metrics.kind === 'prometheus' && { headers: settings(metrics.headers) }),
    },
  });
  const notifier = (given: NotifierSettings): NotifierSettings => {
    if (given.kind === 'command') return { ...given, run: command(given.run), env: settings(given.env) };
    return { ...given, url: setting(given.url), ...(given.kind === 'webhook' && { secret: setting(given.secret) }) };
  };
  const {
    secrets: { vault },
    encryption,
    ledger,
    console: { tls },
    telemetry: { traces },
  } = config;
  return {
    ...config,
    dataDir: config.dataDir === undefined ? defaultDataDir(file) : path(config.dataDir),
    server: { ...config.server, sshConfig: config.server.sshConfig && path(config.server.sshConfig) },
    agents: mapValues(config.agents, (given) => confined(agent(given))),
    repos: mapValues(config.repos, (repo) => {
      const url = GIT_URL.test(repo.url) ? setting(repo.url) : path(repo.url);
      return {
        ...confined(repo),
        url,
        env: settings(repo.env),
        forge: { ...repo.forge, token: setting(repo.forge.token) },
      };
    }),
    trackers: mapValues(config.trackers, (given) => ({
      ...given,
      token: setting(given.token),
      key: given.key && path(given.key),
    })),
    traffic: mapValues(config.traffic, (target) => ({ ...target, machines: mapValues(target.machines, host) })),
    console: { ...config.console, tls: tls && { cert: path(tls.cert), key: path(tls.key) } },
    telemetry: { ...config.telemetry, traces: traces && { ...traces, headers: settings(traces.headers) } },
    notify: config.notify.map(notifier),
    secrets: { vault: { ...vault, address: setting(vault.address), token: setting(vault.token) } },
    encryption: encryption && { ...encryption, keys: settings(encryption.keys) },
    ledger: { url: ledger.url && setting(ledger.url), key: ledger.key && setting(ledger.key) },
  };
}

/** One for each folder that holds a configuration, so that two projects never share a ledger by accident. */
function defaultDataDir(file: string): string {
  const state = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return join(state, 'yardmaster', `${basename(dirname(file))}-${sha256(dirname(file)).slice(0, 8)}`);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
