/** Prometheus metrics. Gauges are the pool's state at the scrape; counters follow the ledger, so they cover every worker. */
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Fleet, FleetAgent, Yard } from '../client/index.js';
import { OUTCOMES } from '../core/agents/report.js';
import { isFinal, TASK_STATUSES } from '../core/task/states.js';
import { numberAt, textAt, tryParseJson } from '../core/util/json.js';
import type { Ledger } from '../ledger/database.js';
import { type Entry, lastPosition, readEntries } from '../ledger/tables/entries.js';

export interface Metrics {
  contentType: string;
  scrape(): Promise<string>;
}

const SECONDS = [0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600];
const FINAL = TASK_STATUSES.filter((status) => isFinal(status) && status !== 'rolled-back');

const OF_AGENT: [name: string, help: string, valueOf: (agent: FleetAgent) => number | boolean][] = [
  ['load', 'Slots that are taken.', ({ load }) => load],
  ['capacity', 'Slots.', ({ capacity }) => capacity],
  ['online', '1 while a worker serves it.', ({ worker }) => worker !== null],
  ['drained', '1 while it is drained.', ({ drained }) => drained],
  ['breaker_open', '1 while its breaker is open or half-open.', ({ breaker }) => breaker !== 'closed'],
  ['resting', '1 while its quota rests.', ({ restingUntil }) => restingUntil !== null],
];

const OF_POOL: [name: string, help: string, valueOf: (fleet: Fleet) => number | boolean | null][] = [
  ['halted', '1 while nothing can start: a pause, a rebuild, or the daily budget.', ({ halted }) => halted !== null],
  ['policy_version', 'The version of the policy in force.', ({ policyVersion }) => policyVersion],
  ['spent_today_usd', 'What agents have reported since midnight UTC.', ({ spentToday }) => spentToday.usd],
];

function instrumentsIn(registry: Registry) {
  const named = (
    name: string,
    help: string,
    ...labelNames: string[]
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } => ({
    name: `yardmaster_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const up = new Gauge(named('orchestrator_up', '1 if the orchestrator answered this scrape.'));
  const open = new Gauge(named('tasks', 'Open tasks, by state.', 'status'));
  const ofAgent = OF_AGENT.map(([name, help, valueOf]) => ({
    gauge: new Gauge(named(`agent_${name}`, help, 'agent')),
    valueOf,
  }));
  const ofPool = OF_POOL.map(([name, help, valueOf]) => ({ gauge: new Gauge(named(name, help)), valueOf }));
  const ended = new Counter(named('tasks_ended_total', 'Tasks that have ended, by state.', 'status'));
  const attempts = new Counter(named('attempts_total', 'Attempts that have ended.', 'agent', 'outcome'));
  const usd = new Counter(named('spend_usd_total', 'What agents have reported in dollars.', 'agent'));
  const tokens = new Counter(named('spend_tokens_total', 'What agents have reported in tokens.', 'agent'));
  const waits = new Histogram({ ...named('wait_seconds', 'From asking for a slot to getting it.'), buckets: SECONDS });
  const durations = new Histogram({
    ...named('attempt_seconds', "An agent's time on one attempt.", 'agent'),
    buckets: SECONDS,
  });
  return { up, open, ofAgent, ofPool, ended, attempts, usd, tokens, waits, durations };
}

/** For the manual. */
export function describeMetrics(): object[] {
  const registry = new Registry();
  instrumentsIn(registry);
  return registry.getMetricsAsArray();
}

export async function createMetrics(yard: Yard, ledger: Ledger): Promise<Metrics> {
  const registry = new Registry();
  registry.setDefaultLabels({ pool: yard.pool });
  const { up, open, ofAgent, ofPool, ended, attempts, usd, tokens, waits, durations } = instrumentsIn(registry);

  const begun = new Set<string>();
  /** A series that begins above 0 hides its first step from rate(). */
  const begin = (agent: string): void => {
    if (begun.has(agent)) return;
    begun.add(agent);
    for (const outcome of OUTCOMES) attempts.inc({ agent, outcome }, 0);
    for (const counter of [usd, tokens]) counter.inc({ agent }, 0);
    durations.zero({ agent });
  };

  const count = ({ subject, event, data: text }: Entry): void => {
    const data = tryParseJson(text);
    if (!subject.startsWith('task/')) return;
    if (event === 'routed') return waits.observe((numberAt(data, 'waitedMs') ?? 0) / 1000);
    if (event !== 'attempt') return ended.inc({ status: event });
    const agent = textAt(data, 'agent') ?? '';
    begin(agent);
    attempts.inc({ agent, outcome: textAt(data, 'outcome') ?? '' });
    durations.observe({ agent }, (numberAt(data, 'spend', 'timeMs') ?? 0) / 1000);
    usd.inc({ agent }, numberAt(data, 'spend', 'usd') ?? 0);
    tokens.inc({ agent }, numberAt(data, 'spend', 'tokens') ?? 0);
  };

  const measure = (fleet: Fleet | undefined): void => {
    up.set(fleet ? 1 : 0);
    for (const { gauge, valueOf } of ofPool) {
      const value = fleet ? valueOf(fleet) : null;
      if (value === null) gauge.remove();
      else gauge.set(Number(value));
    }
    for (const { gauge, valueOf } of ofAgent) {
      gauge.reset();
      for (const agent of fleet?.agents ?? []) gauge.set({ agent: agent.name }, Number(valueOf(agent)));
    }
    for (const { name } of fleet?.agents ?? []) begin(name);
    for (const status of FINAL) ended.inc({ status }, 0);
  };

  let after = await lastPosition(ledger);
  const scrape = async (): Promise<string> => {
    const statuses = TASK_STATUSES.filter((status) => !isFinal(status));
    const [fleet, counts] = await Promise.all([
      yard.fleet().catch(() => undefined),
      Promise.all(statuses.map(async (status) => ({ status, tasks: await yard.count(status) }))).catch(() => []),
    ]);
    measure(fleet);
    open.reset();
    for (const { status, tasks } of counts) open.set({ status }, tasks);
    for await (const entry of readEntries(ledger, { events: ['routed', 'attempt', ...FINAL], after })) {
      // Another scrape may be reading the same entries.
      if (entry.position > after) count(entry);
      after = Math.max(after, entry.position);
    }
    return registry.metrics();
  };
  return { contentType: registry.contentType, scrape };
}
