import { once } from 'node:events';
import { connect } from 'node:net';
import type { ConnectionOptions } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { ServerSettings } from '../../core/schemas/config.js';
import { InputError, messageOf, rootMessageOf, succeeds, UnreachableError } from '../../core/util/errors.js';

/** Which Temporal to talk to. */
export interface Endpoint {
  address: string;
  namespace: string;
  /** Yardmaster's own server, as opposed to a cluster that it joins. */
  embedded: boolean;
  /** The machine at the far end, if `address` is a tunnel. */
  through?: string;
  uiUrl: string | null;
  security: { tls?: Exclude<ConnectionOptions['tls'], undefined>; apiKey?: string; metadata?: Record<string, string> };
}

export type Ports = Pick<ServerSettings, 'port' | 'uiPort' | 'uiUrl'>;

export function embeddedEndpoint({ port, uiPort, uiUrl }: Ports, namespace = 'default'): Endpoint {
  return {
    address: `127.0.0.1:${port}`,
    namespace,
    embedded: true,
    uiUrl: uiUrl ?? `http://127.0.0.1:${uiPort}`,
    security: {},
  };
}

/** `TEMPORAL_ADDRESS` or a Temporal profile names a cluster to join. Without either, it is the embedded server. */
export function findEndpoint(server: Ports, given: { address?: string; namespace?: string } = {}): Endpoint {
  const profile = readProfile();
  const { address = profile.connectionOptions.address, namespace = profile.namespace ?? 'default' } = given;
  if (!address) return embeddedEndpoint(server, namespace);
  const { tls, apiKey, metadata: headers = {} } = profile.connectionOptions;
  const metadata = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, value.toString()]));
  // Someone who exports the embedded server's address for the temporal CLI still has its Web UI.
  const isOwn = [`127.0.0.1:${server.port}`, `localhost:${server.port}`].includes(address);
  const uiUrl = isOwn ? embeddedEndpoint(server).uiUrl : (server.uiUrl ?? null);
  return { address, namespace, embedded: false, uiUrl, security: { tls, apiKey, metadata } };
}

function readProfile(): ReturnType<typeof loadClientConnectConfig> {
  try {
    return loadClientConnectConfig();
  } catch (error) {
    throw new InputError('invalid_profile', `Cannot read the Temporal profile: ${messageOf(error)}`);
  }
}

export function isListening({ address }: Endpoint): Promise<boolean> {
  const { hostname, port } = new URL(`tcp://${address}`);
  const socket = connect(Number(port), hostname);
  return succeeds(once(socket, 'connect')).finally(() => socket.destroy());
}

export function unreachable({ address, embedded, through }: Endpoint, cause: unknown): UnreachableError {
  if (through !== undefined) {
    const fix =
      'Run yardmaster up there. If its server.port is not the usual one, give it to join as --port, or set it in this file. If you log in as another account than the one that runs up, list that under server.accounts there.';
    return new UnreachableError('temporal_unreachable', `Temporal does not answer on ${through}. ${fix}`, { cause });
  }
  const fix = embedded
    ? 'Start it with: yardmaster up'
    : `Check TEMPORAL_ADDRESS or your profile. (${rootMessageOf(cause)})`;
  return new UnreachableError('temporal_unreachable', `Temporal does not answer at ${address}. ${fix}`, { cause });
}
