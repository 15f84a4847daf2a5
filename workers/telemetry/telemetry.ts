/** Logs and traces. Both are made from the trail as the ledger takes it, so they agree with the audit. */
import { hostname } from 'node:os';
import type { EntryListener } from '../../activities/support/recorder.js';
import { spansOf, traceIdOf } from '../../core/audit/trace.js';
import { isChangeId } from '../../core/protocol/names.js';
import type { Config } from '../../core/schemas/config.js';
import { isoTime } from '../../core/util/duration.js';
import type { Service } from '../server/server.js';

/** A log in text leaves the fields out, so the message has to stand alone. */
export type Log = (message: string, fields?: Record<string, unknown>) => void;

/** A line of JSON for each message, on stderr. */
export function jsonLog(pool: string): Log {
  return (message, fields) => {
    const level = /^(error|warn)(?:ing)?: /.exec(message)?.[1] ?? 'info';
    process.stderr.write(`${JSON.stringify({ time: isoTime(Date.now()), level, pool, ...fields, message })}\n`);
  };
}

const isOwnTrouble = (alert: unknown): boolean => typeof alert === 'string' && alert.includes(` of ${hostname()}:`);

export async function startTelemetry(
  { pool, telemetry: { logs, traces } }: Config,
  log: Log,
): Promise<Service & { onEntries: EntryListener }> {
  const isTraced =
    traces ?? (process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || process.env.OTEL_EXPORTER_OTLP_ENDPOINT);
  const exporter = isTraced ? (await import('./traces.js')).startTraces(traces) : undefined;
  return {
    onEntries(entries, view) {
      const isTask = view !== undefined && !isChangeId(view.id);
      const traceId = exporter && isTask ? traceIdOf(pool, view) : undefined;
      for (const { at: time, role, event, message } of logs === 'json' ? entries : [])
        log(message, { time, task: view?.id, role, event, traceId });
      // Not everyone has a notifier. This machine's own trouble is in its log already.
      for (const { event, message, data } of logs === 'json' ? [] : entries)
        if (event === 'alert' && !isOwnTrouble(data?.id)) log(`warning: ${message}`);
      if (exporter && isTask) for (const span of spansOf(pool, view, entries)) exporter.send(span);
    },
    stop: async () => exporter?.stop(),
  };
}
