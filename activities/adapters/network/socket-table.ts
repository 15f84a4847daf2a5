/** The kernel's table of this machine's TCP sockets. */
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';

const LISTENING = '0A';

interface Row {
  /** Each is `ADDRESS:PORT`, in hexadecimal. */
  local: string;
  remote: string;
  state: string;
  uid: number;
  /** False once its process has closed it. Its `uid` then means nothing. */
  isOpen: boolean;
}

async function rowsOf(table: 'tcp' | 'tcp6'): Promise<Row[]> {
  const lines = (await readFile(`/proc/net/${table}`, 'latin1').catch(() => '')).split('\n').slice(1, -1);
  return lines.map((line) => {
    const [, local = '', remote = '', state = '', , , , uid, , inode] = line.trim().split(/\s+/);
    return { local, remote, state, uid: Number(uid), isOpen: inode !== '0' };
  });
}

export async function listeningPorts(): Promise<Set<number>> {
  const rows = [...(await rowsOf('tcp')), ...(await rowsOf('tcp6'))].filter(({ state }) => state === LISTENING);
  return new Set(rows.map(({ local }) => Number.parseInt(local.slice(-4), 16)));
}

/** The account at the other end of a connection to an IPv4 address of this machine. Undefined if that end is gone. */
export async function accountOf({
  localAddress,
  localPort,
  remoteAddress,
  remotePort,
}: Socket): Promise<number | undefined> {
  const [theirs, ours] = [inHex(remoteAddress, remotePort), inHex(localAddress, localPort)];
  // The table is read in pieces, and a row can be passed over while others come and go.
  for (let tries = 0; tries < 3; tries++) {
    for (const table of ['tcp', 'tcp6'] as const) {
      const prefix = table === 'tcp' ? '' : '0000000000000000FFFF0000';
      const row = (await rowsOf(table)).find(
        ({ local, remote, isOpen }) => isOpen && local === prefix + theirs && remote === prefix + ours,
      );
      if (row) return row.uid;
    }
  }
  return undefined;
}

function inHex(address = '', port = 0): string {
  const bytes = Buffer.from(address.split('.').map(Number).toReversed());
  return `${bytes.toString('hex')}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
}
