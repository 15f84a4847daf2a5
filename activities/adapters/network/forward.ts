import { type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';

/** Sends an HTTP request on over a connection, and its answer back. The connection serves that one request. */
export function forward(
  incoming: IncomingMessage,
  response: ServerResponse,
  connection: Duplex,
  { path = incoming.url, headers = {} }: { path?: string; headers?: Record<string, string> } = {},
): void {
  const options = { path, method: incoming.method, headers: { ...incoming.headers, ...headers, connection: 'close' } };
  const onward = request({ ...options, createConnection: () => connection }, (answer) => {
    answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.rawHeaders));
  });
  response.on('close', () => onward.destroy());
  incoming.pipe(onward.on('error', () => response.destroy()));
}
