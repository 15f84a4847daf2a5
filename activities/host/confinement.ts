/** Which sandbox a program gets, and what every sandbox on this machine keeps from it. */
import { homedir } from 'node:os';
import { join } from 'node:path';
import { takesCode } from '../../core/routing/needs.js';
import type { AgentSettings, Config } from '../../core/schemas/config.js';
import { USUAL_CONSOLE_PORT } from '../../core/schemas/operations.js';
import type { SandboxSettings } from '../../core/schemas/protection.js';
import { readReference } from '../../core/security/secret-reference.js';
import { credentialFiles } from '../adapters/agents/index.js';
import type { Mount } from '../adapters/sandbox/mounts.js';
import { ANYWHERE, targetOf } from '../adapters/sandbox/reach.js';
import type { Confinement } from '../adapters/sandbox/sandbox.js';
import { secretSettingsOf } from '../adapters/secrets/secrets.js';
import type { Machine } from './machine.js';

const DEFAULT: SandboxSettings = { network: [ANYWHERE], read: [], write: [] };

/** A `command` agent with no checkout is the operator's own program, and is confined only if the file says so. */
function sandboxOfAgent(agent: AgentSettings, hasCheckout: boolean): SandboxSettings | false {
  return takesCode(agent) && (agent.sandbox ?? ((hasCheckout || agent.kind !== 'command') && DEFAULT));
}

/** Whether a worker for these agents may have to confine anything. */
export function needsSandbox({ agents, repos }: Config, names: readonly string[], served: readonly string[]): boolean {
  const hasRepos = Object.keys(repos).length > 0;
  return (
    served.some((name) => repos[name]?.sandbox !== false) ||
    Object.entries(agents).some(
      ([name, agent]) => names.includes(name) && takesCode(agent) && sandboxOfAgent(agent, hasRepos),
    )
  );
}

export interface Place {
  workspace: string;
  /** The repository that is checked out there. */
  repo?: string;
}

/** Undefined if there is to be no sandbox. `exchange` is the folder for its result. */
export function agentConfinement(
  machine: Machine,
  { name, settings }: { name: string; settings: AgentSettings },
  place: Place & { exchange?: string },
): Confinement | undefined {
  const mounts: Mount[] = place.exchange === undefined ? [] : [{ path: place.exchange, access: 'write' }];
  const found = confinement(
    machine,
    `agents.${name}`,
    sandboxOfAgent(settings, place.repo !== undefined),
    place,
    mounts,
  );
  const caveat = sandboxOfAgent(settings, false)
    ? ''
    : "A sandbox key also confines this agent's jobs without a repository. ";
  return found && { ...found, agentSettings: '', caveat };
}

/** For `setup` and the checks. */
export function repoConfinement(
  machine: Machine,
  place: Required<Place>,
  mounts: Mount[] = [],
): Confinement | undefined {
  return confinement(
    machine,
    `repos.${place.repo}`,
    machine.clone(place.repo).settings.sandbox ?? DEFAULT,
    place,
    mounts,
  );
}

function confinement(
  machine: Machine,
  key: string,
  settings: SandboxSettings | false,
  { workspace, repo }: Place,
  mounts: Mount[],
): Confinement | undefined {
  if (!settings) return undefined;
  const { config, temporal } = machine;
  const { port, uiPort, uiUrl, consolePort = USUAL_CONSOLE_PORT } = config.server;
  const ports = temporal?.embedded === false ? [consolePort] : [port, uiPort, consolePort];
  const services = [...ports.map((own) => `localhost:${own}`), temporal?.address, temporal?.uiUrl ?? uiUrl];
  const history: Mount[] = repo === undefined ? [] : [{ path: machine.clone(repo).history.dir, access: 'read' }];
  return {
    key,
    settings,
    workspace,
    shared: machine.dirs.sandbox,
    hidden: [...hiddenBy(config), ...machine.keyFiles],
    closed: services.flatMap((address) => (address ? (targetOf(address) ?? []) : [])),
    mounts: [...history, ...mounts],
  };
}

function hiddenBy(config: Config): string[] {
  const files = secretSettingsOf(config)
    .map(readReference)
    .flatMap((reference) => (reference?.source === 'file' ? [reference.name] : []));
  const { XDG_CONFIG_HOME, GNUPGHOME, YARDMASTER_KEY, TEMPORAL_TLS_CLIENT_KEY_PATH } = process.env;
  return [
    config.dataDir,
    ...files,
    ...['yardmaster', 'temporalio'].map((name) => join(XDG_CONFIG_HOME || join(homedir(), '.config'), name)),
    ...['.ssh', '.gnupg', '.vault-token'].map((name) => join(homedir(), name)),
    ...credentialFiles(),
    ...Object.values(config.trackers).map(({ key }) => key),
    GNUPGHOME,
    YARDMASTER_KEY,
    TEMPORAL_TLS_CLIENT_KEY_PATH,
    config.console.tls?.key,
  ].flatMap((path) => path || []);
}
