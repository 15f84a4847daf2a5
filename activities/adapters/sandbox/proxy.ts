/** A sandbox's only way out: an HTTP proxy on a Unix socket, which goes to the listed hosts and nowhere else. */
import { once } from 'node:events';
import { createServer, request as forward, type Server } from 'node:http';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';

/** An entry without a port allows 80 and 443. `*.host` allows what is beneath the host, and not the host itself. */
export function allows(hosts: readonly string[], host: string, port: number): boolean {
  return hosts.some((entry) => {
    const [name = '', only] = entry.toLowerCase().split(':');
    const isHost = name.startsWith('*.') ? host.endsWith(name.slice(1)) : host === name;
    return isHost && (only === undefined ? port === 80 || port === 443 : port === Number(only));
  });
}

export async function startProxy(
  socket: string,
  hosts: readonly string[],
  onRefusal: (target: string) => void,
): Promise<{ close(): void }> {
  const targetOf = (url: string): { url: URL; port: number } | undefined => {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    const port = Number(parsed?.port || 80);
    if (parsed?.protocol === 'http:' && allows(hosts, parsed.hostname, port)) return { url: parsed, port };
    onRefusal(parsed ? `${parsed.hostname}:${port}` : 'an address that cannot be read');
    return undefined;
  };
  const open = new Set<Duplex>();

  const server: Server = createServer({ requestTimeout: 0 }, (request, response) => {
    const target = targetOf(request.url ?? '');
    if (!target) return void response.writeHead(403).end('That host is not under sandbox.network.\n');
    const headers = { ...request.headers, host: target.url.host };
    const onward = forward(target.url, { method: request.method, headers, agent: false }, (answer) => {
      answer
        .on('error', () => response.destroy())
        .pipe(response.writeHead(answer.statusCode ?? 502, answer.rawHeaders));
    });
    response.on('close', () => onward.destroy());
    request.pipe(onward.on('error', () => response.destroy()));
  });
  server.on('connection', (client) => open.add(client.on('close', () => open.delete(client))));
  server.on('connect', (request, client, head: Buffer) => {
    client.on('error', () => undefined);
    const target = targetOf(`http://${request.url}`);
    if (!target) return void client.end('HTTP/1.1 403 Not under sandbox.network\r\n\r\n');
    const onward = connect(target.port, target.url.hostname, () => {
      client.write('HTTP/1.1 200 Connected\r\n\r\n');
      onward.write(head);
      client.pipe(onward).pipe(client);
    });
    onward.on('error', () => client.destroy());
    client.on('close', () => onward.destroy());
  });
  await once(server.listen(socket), 'listening');
  return {
    close() {
      server.close();
      for (const client of open) client.destroy();
    },
  };
}
