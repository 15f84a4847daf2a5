import { once } from 'node:events';
import { get as request, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { splitAddress } from './proxy.js';

const TIMEOUT_MS = 2000;

/** On a connection of its own: one that is kept open would go on talking to a worker from before a reload. */
export async function get(url: string): Promise<{ status: number; body: string }> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) }, resolve).on('error', reject);
  });
  return { status: response.statusCode ?? 0, body: await text(response) };
}

/** Whether a backend takes a connection or, with a path, answers that without an error. */
export async function isUp(address: string, health: string | undefined): Promise<boolean> {
  if (health !== undefined)
    return get(`http://${address}${health}`).then(
      ({ status }) => status < 400,
      () => false,
    );
  const socket = connect(splitAddress(address));
  return once(socket, 'connect', { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
