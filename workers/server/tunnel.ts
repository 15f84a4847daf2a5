/** An SSH tunnel to the embedded server of another machine, which is opened again whenever it breaks. */
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePorts, isFree } from '../../activities/adapters/network/ports.js';
import { splice } from '../../activities/adapters/network/splice.js';
import { baseEnvironment } from '../../activities/adapters/process/environment.js';
import { startReaper } from '../../activities/adapters/process/reaper.js';
import { describeExit, runProcess } from '../../activities/adapters/process/run.js';
import { Secrets } from '../../activities/adapters/secrets/secrets.js';
import { embeddedEndpoint, type Endpoint } from '../../client/connection/endpoint.js';
import type { ServerSettings } from '../../core/schemas/config.js';
import { isLoopback } from '../../core/schemas/operations.js';
import { YardError } from '../../core/util/errors.js';
import { guardPort } from './port-guard.js';
import type { Service } from './server.js';

interface Tunnel {
  /** As ssh takes it: `user@host`, `ssh://user@host:2222`, or a name from its configuration. */
  destination: string;
  sshConfig?: string;
  localPort: number;
  remotePort: number;
}

/** Nobody is there to type a password, and a dead line has to be noticed well within `limits.heartbeatTimeout`. */
const SSH_OPTIONS = [
  'BatchMode=yes',
  'ExitOnForwardFailure=yes',
  'ConnectTimeout=10',
  'ServerAliveInterval=3',
  'ServerAliveCountMax=3',
  'ControlPath=none',
  'StreamLocalBindUnlink=yes',
];
const REOPEN_AFTER_MS = 1000;

type Say = (message: string) => void;

export async function tunnelToPool(server: ServerSettings, say: Say): Promise<Service & { endpoint: Endpoint }> {
  const { ssh: destination = '', sshConfig, port: remotePort } = server;
  const [localPort = 0] = await freePorts(1);
  const endpoint = {
    ...embeddedEndpoint({ ...server, port: localPort }),
    uiUrl: server.uiUrl ?? null,
    through: destination,
  };
  return { ...(await startTunnel({ destination, sshConfig, localPort, remotePort }, say)), endpoint };
}

/** Undefined if this machine needs none. It has the console's own port if it can, so that a link outlasts it. */
export async function tunnelToConsole(
  { ssh: destination, sshConfig }: ServerSettings,
  consoleUrl: string,
  say: Say,
): Promise<(Service & { url: string }) | undefined> {
  const { hostname, port, protocol } = new URL(consoleUrl);
  if (destination === undefined || !isLoopback(hostname)) return undefined;
  const remotePort = Number(port);
  const [localPort = 0] = (await isFree(remotePort)) ? [remotePort] : await freePorts(1);
  const url = `${protocol}//127.0.0.1:${localPort}`;
  return { ...(await startTunnel({ destination, sshConfig, localPort, remotePort }, say)), url };
}

async function startTunnel({ destination, sshConfig, localPort, remotePort }: Tunnel, say: Say): Promise<Service> {
  const owner = `tunnel-${process.pid}-${Date.now()}`;
  startReaper(owner);
  const stopped = new AbortController();
  // ssh would let every account use a port of its own, so it gets a socket in a private folder, behind a guard.
  const folder = mkdtempSync(join(tmpdir(), 'yardmaster-'));
  const socket = join(folder, 'tunnel');
  const argv = [
    ['ssh', '-N', '-L', `${socket}:127.0.0.1:${remotePort}`],
    SSH_OPTIONS.flatMap((option) => ['-o', option]),
    sshConfig === undefined ? [] : ['-F', sshConfig],
    ['--', destination],
  ].flat();
  const env = baseEnvironment(['SSH_AUTH_SOCK']);
  const run = async (): Promise<string> =>
    describeExit(
      await runProcess({ argv, env, cwd: process.cwd(), tag: owner, secrets: new Secrets(), signal: stopped.signal }),
    );

  let failure: string | undefined;
  const first = run().then((why) => (failure = why));
  while (!existsSync(socket)) {
    if (failure !== undefined) {
      rmSync(folder, { recursive: true });
      const fix = `This has to log in without asking anything, and then wait: ssh -N ${sshConfig ? `-F ${sshConfig} ` : ''}${destination}`;
      throw new YardError('tunnel_failed', `ssh did not open a tunnel to ${destination}. ${failure}\n${fix}`);
    }
    await sleep(50);
  }
  const keepOpen = async (): Promise<void> => {
    for (let [why, said] = [await first, '']; !stopped.signal.aborted; why = await run()) {
      if (why !== said) say(`The tunnel to ${destination} has closed, and is being opened again. ${(said = why)}`);
      await sleep(REOPEN_AFTER_MS, undefined, { signal: stopped.signal }).catch(() => undefined);
    }
  };
  const kept = keepOpen().finally(() => rmSync(folder, { recursive: true, force: true }));
  const admit = (client: Socket): void => splice(client.setNoDelay(), connect(socket));
  const guard = await guardPort(localPort, [process.getuid?.() ?? 0], admit, say);
  return {
    stop() {
      guard.close();
      stopped.abort();
      return kept;
    },
  };
}
