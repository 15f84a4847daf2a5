import { Context } from '@temporalio/activity';

const INTERVAL_MS = 500;

/** Heartbeats while the work runs. That is how a dead worker is noticed, and how a cancel gets here. */
export async function heartbeating<T>(work: (signal: AbortSignal) => Promise<T>, details?: () => unknown): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(details?.()), INTERVAL_MS);
  try {
    return await work(context.cancellationSignal);
  } finally {
    clearInterval(timer);
  }
}
