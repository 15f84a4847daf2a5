import type { Duplex } from 'node:stream';

/** Joins two connections. Each may end its own half, and a failure of one ends the other. */
export function splice(first: Duplex, second: Duplex): void {
  for (const [from, to] of [
    [first, second],
    [second, first],
  ] as const) {
    from.allowHalfOpen = true;
    from.on('error', () => to.destroy()).on('close', () => from.readableEnded || to.destroy());
    from.pipe(to);
    if (from.destroyed) to.destroy();
  }
}
