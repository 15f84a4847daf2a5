import { once } from 'node:events';
import { createServer as createHttpServer, type RequestListener, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { getRequestListener } from '@hono/node-server';
import type { Endpoint } from '../client/connection/endpoint.js';
import { readSetting } from '../client/connection/keys.js';
import { currentUser, Session } from '../client/connection/session.js';
import type { Config } from '../core/schemas/config.js';
import { type ConsoleSettings, isLoopback, USUAL_CONSOLE_PORT } from '../core/schemas/operations.js';
import { PAGE_SCOPES, type Scope } from '../core/security/scopes.js';
import { DAY, isoTime } from '../core/util/duration.js';
import { InputError, messageOf, systemCodeOf, YardError } from '../core/util/errors.js';
import { type Ledger, retryWhileBusy } from '../ledger/database.js';
import { enterToken } from '../ledger/questions.js';
import { currentPolicy } from '../ledger/tables/policies.js';
import { readToken, revokeToken } from '../ledger/tables/tokens.js';
import { ledgerOf } from '../workers/ledger.js';
import { consoleUrl, lastStart, saveStart, signInLink } from '../workers/server/console-address.js';
import type { Service } from '../workers/server/server.js';
import { createApp } from './app.js';
import { makeToken } from './tokens.js';

export interface Console extends Service {
  url: string;
  /** A link with a new token for the page. */
  signIn(): Promise<string>;
}

const SIGN_IN_LIFE_MS = 7 * DAY;

export async function startConsole(
  config: Config,
  endpoint: Endpoint,
  say: (message: string) => void,
): Promise<Console> {
  const ledger = await ledgerOf(config, { waitsForLock: false });
  const session = await Session.open(endpoint, config);
  const app = await createApp(session, ledger, config.console, say);
  // The SDK and the agents' adapters use the real Request and Response.
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer(config.console, (request, response) => void listener(request, response));
  const url = consoleUrl(config, await listen(server, config, say));
  if (!isLoopback(config.console.host) && !url.startsWith('https:'))
    say('warning: the console is not on loopback and has no TLS, so its tokens travel in the clear.');

  const signIn = (): Promise<string> =>
    retryWhileBusy(() => renewLink(config, ledger, url)).catch((error: unknown) => {
      say(
        `warning: no sign-in link, as the ledger cannot be written (${messageOf(error)}). Later, run: yardmaster tokens new`,
      );
      return url;
    });
  const stop = async (): Promise<void> => {
    server.close();
    server.closeAllConnections();
    await Promise.allSettled([session.close(), ledger.db.destroy()]);
  };
  return { url, signIn, stop };
}

/** A link that is printed can end up in a log. So it ends the one before it, and carries no key. */
async function renewLink(config: Config, ledger: Ledger, url: string): Promise<string> {
  const [name, earlier] = [currentUser(), lastStart(config)?.token];
  if (earlier !== undefined && (await readToken(ledger, earlier)))
    await revokeToken(ledger, earlier, name, isoTime(Date.now()));
  const scopes: Scope[] = (await currentPolicy(ledger)).policy.access ? ['read'] : PAGE_SCOPES;
  const { entry, token } = makeToken(ledger.pool, { name, scopes, lifeMs: SIGN_IN_LIFE_MS });
  await enterToken(ledger, entry, name);
  saveStart(config, { url, token: entry.id });
  return signInLink(url, token);
}

function createServer({ tls }: ConsoleSettings, listener: RequestListener): Server {
  if (!tls) return createHttpServer(listener);
  const [cert, key] = (['cert', 'key'] as const).map((part) => readSetting(`file:${tls[part]}`, `console.tls.${part}`));
  try {
    return createHttpsServer({ cert, key }, listener);
  } catch (error) {
    throw new InputError(
      'invalid_config',
      `console.tls: they have to be a certificate and its key, in PEM (${messageOf(error)}).`,
    );
  }
}

async function listen(server: Server, config: Config, say: (message: string) => void): Promise<number> {
  const { host, url } = config.console;
  const { consolePort: port = USUAL_CONSOLE_PORT } = config.server;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    if (systemCodeOf(error) !== 'EADDRINUSE' || config.server.consolePort !== undefined || url !== undefined) {
      const fix = `Stop what holds it, or set server.consolePort or console.host in ${config.file}.`;
      throw new YardError(
        'port_taken',
        `The console cannot listen on port ${port} of ${host} (${systemCodeOf(error)}). ${fix}`,
      );
    }
    await once(server.listen(0, host), 'listening');
    say(`Port ${port} is taken, so the console has another. To keep one, set server.consolePort.`);
  }
  const address = server.address();
  return typeof address === 'object' && address ? address.port : port;
}
