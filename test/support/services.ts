/** Small servers of a test's own, which note who has reached them. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/** It answers with `answer`. Asked as a proxy, it stands in for every host, and notes which was meant. */
export async function service(
  answer: string | Buffer,
  where: { host?: string; path?: string } = { host: '127.0.0.1' },
) {
  const requests: { url: string; login?: string }[] = [];
  const server = createServer(({ url = '', headers }, response) => {
    requests.push({ url, login: headers['proxy-authorization'] });
    response.end(answer);
  });
  server.on('connect', ({ url = '', headers }, client) => {
    requests.push({ url, login: headers['proxy-authorization'] });
    client.write('HTTP/1.1 200 Connected\r\n\r\n');
    server.emit('connection', client);
  });
  await once(server.listen(where.path ? where : { ...where, port: 0 }), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { port, address: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests };
}
