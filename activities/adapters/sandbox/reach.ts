/** Which hosts a confined program may reach. A name is resolved once, and the addresses that are judged are the ones used. */
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { existsSync, readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';

export interface Target {
  /** In lower case, and an IPv6 address without its brackets. */
  host: string;
  port: number;
}

export interface Reach {
  /** As under `sandbox.network`. */
  network: string[];
  /** Temporal, its Web UI and the console, which no entry opens. */
  closed: Target[];
}

/** `addresses` is empty if the name does not resolve on this machine. */
export type Ruling = { refused: 'unlisted' | 'closed' } | { refused?: undefined; addresses: LookupAddress[] };

export const ANYWHERE = '*';
export const WEB_PORTS = [80, 443];

/** For a URL, or `HOST:PORT`. */
export function targetOf(address: string): Target | undefined {
  const url = URL.parse(address.includes('://') ? address : `http://${address}`);
  if (!url?.hostname) return undefined;
  const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
  return { host, port: Number(url.port || (url.protocol === 'https:' ? 443 : 80)) };
}

export const formatTarget = ({ host, port }: Target): string => `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;

/** The usual names of loopback stand for each other. */
export const canonicalHost = (host: string): string =>
  ['127.0.0.1', '::1', '0.0.0.0'].includes(host) ? 'localhost' : host;

/** The entries that name one host. One without a port stands for 80 and 443. */
export function namedTargets(network: readonly string[]): Target[] {
  return network
    .filter((entry) => !entry.startsWith('*'))
    .flatMap((entry) => (/:\d+$/.test(entry) ? [entry] : WEB_PORTS.map((port) => `${entry}:${port}`)))
    .flatMap((entry) => targetOf(entry) ?? []);
}

/** `*.host` allows what is beneath the host, and not the host itself. */
export function matchesPattern(network: readonly string[], { host, port }: Target): boolean {
  return network.some((entry) => {
    const [name = '', only] = entry.toLowerCase().split(':');
    const isPort = only === undefined ? WEB_PORTS.includes(port) : port === Number(only);
    return entry === ANYWHERE || (name.startsWith('*.') && host.endsWith(name.slice(1)) && isPort);
  });
}

export async function judge({ network, closed }: Reach, target: Target): Promise<Ruling> {
  const isNamed = namedTargets(network).some(
    ({ host, port }) => canonicalHost(host) === canonicalHost(target.host) && port === target.port,
  );
  // Before any lookup, which would itself carry a message out.
  if (!isNamed && !matchesPattern(network, target)) return { refused: 'unlisted' };
  const addresses = await addressesOf(canonicalHost(target.host));
  const isLocal = addresses.some(isNearby);
  for (const service of closed.filter(({ port }) => port === target.port)) {
    const theirs = await addressesOf(service.host);
    const isSame =
      service.host === target.host ||
      (isLocal && theirs.some(isNearby)) ||
      theirs.some(({ address }) => addresses.some((other) => other.address === address));
    if (isSame) return { refused: 'closed' };
    // The service may have more addresses than are known here, as one in a container has.
    if (!isNamed && !WEB_PORTS.includes(target.port)) return { refused: 'unlisted' };
  }
  return isLocal && !isNamed ? { refused: 'unlisted' } : { addresses };
}

export const addressesOf = (host: string): Promise<LookupAddress[]> => lookup(host, { all: true }).catch(() => []);

/** Loopback, link-local and multicast addresses, and those at which clouds hand out a machine's credentials. */
const NEARBY = [
  ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3', '::/127', 'fe80::/10', 'ff00::/8'],
  ['100.100.100.200/32', '168.63.129.16/32', '192.0.0.192/32', 'fd00:ec2::/32', 'fd20:ce::254/128'],
].flat();

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** Each range is an address, or `ADDRESS/BITS`. Anything else is passed over. */
export function isInRanges(address: string, ranges: readonly string[]): boolean {
  const list = new BlockList();
  for (const [base = '', bits] of ranges.map((range) => range.split('/'))) {
    const most = isIP(base) === 6 ? 128 : 32;
    if (isIP(base) && /^\d*$/.test(bits ?? ''))
      list.addSubnet(base, Math.min(Number(bits || most), most), familyOf(base));
  }
  return list.check(address, familyOf(address));
}

/** This machine, or something that trusts it for being so close. */
export const isNearby = ({ address }: { address: string }): boolean =>
  isInRanges(address, [...NEARBY, ...ownAddresses()]);

/** From the kernel's own tables. Node's list leaves out an interface that has no carrier, such as an idle `docker0`. */
function ownAddresses(): string[] {
  const table = (name: string): string =>
    existsSync(`/proc/net/${name}`) ? readFileSync(`/proc/net/${name}`, 'latin1') : '';
  const four = table('fib_trie').matchAll(/-- ([\d.]+)\n(?:\s+\/.*\n)*?\s+(\/\d+) host LOCAL/g);
  const six = table('if_inet6').match(/^\w{32}/gm) ?? [];
  const listed = Object.values(networkInterfaces()).flatMap((addresses = []) =>
    addresses.map(({ address }) => address),
  );
  return [
    ...[...four].map(([, base, bits]) => `${base}${bits}`),
    ...six.map((hex) => hex.replace(/.{4}(?!$)/g, '$&:')),
    ...listed,
  ];
}
