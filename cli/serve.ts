import { fstatSync } from 'node:fs';
import { type Endpoint, findEndpoint } from '../client/connection/endpoint.js';
import type { Console } from '../console/server.js';
import type { Config, ServerSettings } from '../core/schemas/config.js';
import { ONLY_HOST } from '../core/schemas/traffic.js';
import { InputError } from '../core/util/errors.js';
import { type Service, startServer } from '../workers/server/server.js';
import { tunnelToPool } from '../workers/server/tunnel.js';
import type { Roles } from '../workers/start.js';
import { jsonLog, type Log } from '../workers/telemetry/telemetry.js';
import { answer, type Program } from './context.js';
import { EXIT, say } from './output.js';

/** Resolves at the first Ctrl-C or SIGTERM. A second one exits at once, and the reapers end what was running. */
export function untilInterrupted(): Promise<void> {
  let interrupted = false;
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        if (interrupted && signal === 'SIGINT') process.exit(EXIT.failed);
        interrupted = true;
        resolve();
      });
    }
  });
}

export interface Parts {
  server: boolean;
  /** In place of the file's. */
  tunnel?: Pick<ServerSettings, 'ssh' | 'sshConfig'>;
  roles?: Roles;
  console?: boolean;
}

const logOf = ({ pool, telemetry }: Config): Log => (telemetry.logs === 'json' ? jsonLog(pool) : say);

/** Other accounts may read the journal, so it gets no token. A terminal can inherit the variable, so that is not enough. */
function printsToJournal(): boolean {
  const { dev, ino } = fstatSync(process.stdout.fd, { bigint: true });
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

/** A target with several hosts is left out, as only its user knows which of them this machine is. */
export function allRoles({ agents, traffic, server }: Config): Roles {
  const proxies = Object.entries(traffic).flatMap(([name, { hosts }]) =>
    hosts.length === 1 ? [hosts[0] === ONLY_HOST ? name : `${name}/${hosts[0]}`] : [],
  );
  const hasJoined = server.ssh !== undefined;
  return { control: !hasJoined, checks: hasJoined, agents: Object.keys(agents), everyAgent: true, proxies };
}

/** Starts the parts, runs `work`, and stops them in the reverse order. */
export async function withServices(
  config: Config,
  endpoint: Endpoint,
  parts: Parts,
  work: (site: Console | undefined) => Promise<unknown>,
): Promise<void> {
  const started: Service[] = [];
  const log = logOf(config);
  try {
    // The SDK's worker takes about as long to load as the server takes to start.
    const loading = parts.roles && import('../workers/start.js');
    if (parts.server) started.unshift(await startServer(config, endpoint, log));
    const workers = parts.roles && (await (await loading)?.startWorkers(config, endpoint, parts.roles, log));
    if (workers) started.unshift(workers);
    const site = parts.console
      ? await (await import('../console/server.js')).startConsole(config, endpoint, log)
      : undefined;
    if (site) started.unshift(site);
    await Promise.race([work(site), ...(workers ? [workers.failure] : [])]);
  } finally {
    for (const service of started) await service.stop();
  }
}

/** All that the file gives this machine to do. */
export function serveAll(program: Program, config: Config): Promise<void> {
  const isHome = config.server.ssh === undefined;
  return serve(program, config, { server: isHome, console: isHome, roles: allRoles(config) });
}

/** The body of `up`, `server` and `worker`. */
export async function serve(
  program: Program,
  config: Config,
  parts: Parts,
  endpoint = findEndpoint(config.server),
): Promise<void> {
  const server = { ...config.server, ...parts.tunnel };
  const { ssh } = server;
  const { agents = [], proxies = [], control, checks } = parts.roles ?? {};
  if (ssh !== undefined && (parts.server || parts.console || control))
    throw new InputError('usage', `The server, the control worker and the console stay on ${ssh}, with the ledger.`);
  if (control && !config.holdsPolicy)
    throw new InputError('invalid_config', `${config.file}: agents: needs at least one agent`);
  if (parts.roles && !control && agents.length + proxies.length === 0 && !(checks && Object.keys(config.repos)[0]))
    throw new InputError(
      'nothing_to_serve',
      `${config.file} has no agent and no repository for this machine to serve.`,
    );
  const tunnel =
    ssh !== undefined && (endpoint.embedded || parts.tunnel) ? await tunnelToPool(server, logOf(config)) : undefined;
  await serveAt(program, config, parts, tunnel?.endpoint ?? endpoint).finally(() => tunnel?.stop());
}

async function serveAt(program: Program, config: Config, parts: Parts, endpoint: Endpoint): Promise<void> {
  const interrupted = untilInterrupted();
  const { pool, dataDir } = config;
  const { address, namespace, uiUrl } = endpoint;
  const { control = false, agents = [], proxies = [] } = parts.roles ?? {};
  const server = parts.server && endpoint.embedded;
  await withServices(
    config,
    endpoint,
    { ...parts, server, roles: parts.roles && { ...parts.roles, reloads: true } },
    async (site) => {
      const signIn = (printsToJournal() ? site?.url : await site?.signIn()) ?? null;
      const running = [
        server && 'server',
        control && 'control worker',
        site && 'console',
        ...agents.map((name) => `agent ${name}`),
        parts.roles?.checks && config.worker.checks !== 0 && Object.keys(config.repos).length > 0 && 'checks',
        ...proxies.map((name) => `proxy ${name}`),
      ];
      answer(
        program,
        {
          status: 'ready',
          pool,
          address,
          namespace,
          ui: uiUrl,
          console: site?.url ?? null,
          signIn,
          dataDir,
          server,
          control,
          agents,
          proxies,
        },
        () => [
          `Yardmaster is ready: ${running.filter(Boolean).join(', ')}`,
          `  Pool      ${pool}`,
          signIn !== null && `  Console   ${signIn}`,
          `  Temporal  ${address}, namespace ${namespace}${endpoint.through ? `, through ${endpoint.through}` : ''}`,
          uiUrl !== null && `  Web UI    ${uiUrl}`,
          `  Data      ${dataDir}`,
        ],
      );
      await interrupted;
      logOf(config)(
        agents.length > 0 ? 'Stopping. Running attempts are saved, and go on at the next start.' : 'Stopping.',
      );
    },
  );
}
