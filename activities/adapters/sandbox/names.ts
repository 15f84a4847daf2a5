import type { Socket } from 'node:dgram';
import { isIP } from 'node:net';
import packet from 'dns-packet';
import { canonicalHost } from './reach.js';

const MAX_NAMES = 2 ** 16;
const NO_SUCH_NAME = 3;

/**
 * A sandbox's name server. It gives each name a loopback address of its own, so the address of a connection says which
 * host was meant. That is how a program that knows nothing of proxies gets out.
 */
export class Names {
  private readonly names: string[] = [];

  addressOf(host: string): string {
    if (canonicalHost(host) === 'localhost') return '127.0.0.1';
    const known = this.names.indexOf(host);
    const index = known < 0 ? this.names.push(host) - 1 : known;
    return `127.64.${index >> 8}.${index & 255}`;
  }

  hostAt(address: string): string {
    const [first, second, high = 0, low = 0] = isIP(address) === 4 ? address.split('.').map(Number) : [];
    return (first === 127 && second === 64 ? this.names[high * 256 + low] : undefined) ?? canonicalHost(address);
  }

  serve(socket: Socket, exists: (host: string) => Promise<boolean>): void {
    const answer = async (query: Buffer): Promise<Buffer> => {
      const { id, questions = [] } = packet.decode(query);
      const { name = '', type } = questions[0] ?? {};
      const host = name.toLowerCase();
      const found = /^[\w.-]+$/.test(host) && this.names.length < MAX_NAMES && (await exists(host));
      return packet.encode({
        type: 'response',
        id,
        questions,
        flags: packet.RECURSION_DESIRED | packet.RECURSION_AVAILABLE | (found ? 0 : NO_SUCH_NAME),
        answers: found && type === 'A' ? [{ type, name, ttl: 60, data: this.addressOf(host) }] : [],
      });
    };
    socket.on('error', () => undefined);
    socket.on('message', (query, { address, port }) => {
      answer(query)
        .then((reply) => socket.send(reply, port, address))
        .catch(() => undefined);
    });
  }
}
