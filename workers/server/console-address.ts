import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Config } from '../../core/schemas/config.js';
import { USUAL_CONSOLE_PORT } from '../../core/schemas/operations.js';
import { textAt, tryParseJson } from '../../core/util/json.js';

export function consoleUrl(
  { console: { host, url, tls }, server }: Config,
  port: number = server.consolePort ?? USUAL_CONSOLE_PORT,
): string {
  return url === undefined
    ? `${tls ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${port}`
    : new URL(url).origin;
}

/** Where this machine's console last listened, and the id of the token in the link that it printed. */
interface Start {
  url: string;
  token: string | undefined;
}

const startFile = ({ dataDir, pool }: Config): string => join(dataDir, 'pools', pool, 'console.json');

export function lastStart(config: Config): Start | undefined {
  const stored = existsSync(startFile(config)) ? tryParseJson(readFileSync(startFile(config), 'utf8')) : undefined;
  const url = textAt(stored, 'url');
  return url === undefined ? undefined : { url, token: textAt(stored, 'token') };
}

export const presentConsoleUrl = (config: Config): string => lastStart(config)?.url ?? consoleUrl(config);

export function saveStart(config: Config, start: Start): void {
  mkdirSync(dirname(startFile(config)), { recursive: true, mode: 0o700 });
  writeFileSync(startFile(config), JSON.stringify({ format: 1, ...start }));
}

/** In the fragment, which a browser sends to no server. */
export const signInLink = (url: string, token: string): string => `${url}/#token=${token}`;

/** In the path, as Temporal's Web UI can send no token of ours in a header. */
export const codecEndpoint = (url: string, token: string): string => `${url}/codec/${token}`;
