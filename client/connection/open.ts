/** Finds a pool from a configuration, or from an address alone, and connects to it. */
import { describeFault, name, parseWith } from '../../core/schemas/common.js';
import type { Config, ServerSettings } from '../../core/schemas/config.js';
import { InputError } from '../../core/util/errors.js';
import { findConfig, loadConfig } from '../config/config.js';
import { type Endpoint, findEndpoint } from './endpoint.js';
import { findSigner } from './keys.js';
import { Session } from './session.js';

export interface ConnectOptions {
  /** The path of `yardmaster.yaml`. By default it is found as the CLI finds it. */
  config?: string;
  /** With a pool named here, or with an address, no configuration is needed. */
  pool?: string;
  /** A Temporal frontend, as `host:port`. */
  address?: string;
  namespace?: string;
  /** The file of the private key that signs. By default `YARDMASTER_KEY`, or the user's own if there is one. */
  key?: string;
}

export type OpenTunnel = (server: ServerSettings) => Promise<{ endpoint: Endpoint; stop(): Promise<void> }>;

const USUAL_PORTS = { port: 7233, uiPort: 8233 };

/** Undefined if there is none, and the pool can be found without. */
export function optionalConfig(options: ConnectOptions, note?: (message: string) => void): Config | undefined {
  const isNeeded = findConfig(options.config) !== undefined;
  const hasAddress = (): boolean => options.pool !== undefined || !findEndpoint(USUAL_PORTS, options).embedded;
  return !isNeeded && hasAddress() ? undefined : loadConfig(options.config, note);
}

export async function openSession(options: ConnectOptions, openTunnel?: OpenTunnel): Promise<Session> {
  const config = optionalConfig(options);
  const pool = parseWith(name, options.pool ?? config?.pool ?? (process.env.YARDMASTER_POOL || 'default'));
  if (pool.faults) throw new InputError('invalid_pool', `pool: ${pool.faults.map(describeFault).join('; ')}`);
  const settings = pool.value === config?.pool ? config : { pool: pool.value, encryption: config?.encryption };
  const signer = findSigner(options.key);
  const direct = findEndpoint(config?.server ?? USUAL_PORTS, options);
  if (config?.server.ssh === undefined || !direct.embedded) return Session.open(direct, settings, { signer });

  if (!openTunnel) {
    const { ssh, port } = config.server;
    const fix = `Open one, as with ssh -N -L ${port}:127.0.0.1:${port} ${ssh}, and give its end as the address.`;
    throw new InputError('tunnel_needed', `${config.file} reaches its pool through a tunnel. ${fix}`);
  }
  const tunnel = await openTunnel(config.server);
  const onClose = (): Promise<void> => tunnel.stop();
  return Session.open(tunnel.endpoint, settings, { signer, onClose }).catch(async (error: unknown) => {
    await onClose();
    throw error;
  });
}
