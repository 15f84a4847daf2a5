// What one routing decision costs, by the number of waiting tickets. Run it with `npm run bench:routing`.
// A decision is a release, the grant that follows it, and a new ticket that keeps the queue at its length.
import { parseConfig } from '../dist/client/config.js';
import { reduce } from '../dist/core/pool/reducer.js';
import { newPool } from '../dist/core/pool/state.js';
import { NO_SPEND } from '../dist/core/spend.js';
import { PRIORITIES, STRATEGY_NAMES } from '../dist/core/ticket.js';

const AGENTS = 200;
const SIZES = [1000, 10_000];
const DECISIONS = 400;
const REPEATS = 5;

const anyTicket = (index) => ({ priority: PRIORITIES[1 + (index % 3)], affinity: `key-${index}` });
/** The first nine tenths of the queue cannot start: their key is taken, or the one agent that could do them is drained. */
const blockedTicket = (index) => ({
  priority: 'critical',
  ...(index % 2 ? { concurrencyKey: 'taken' } : { requires: ['rare'] }),
});

function setUp(strategy, size, blocked) {
  const agent = (index) => ({ kind: 'codex', weight: 1 + (index % 4), capabilities: index === 0 ? ['rare'] : [] });
  const agents = Object.fromEntries(Array.from({ length: AGENTS }, (_, index) => [`a${index}`, agent(index)]));
  const { policy } = parseConfig(JSON.stringify({ agents, routing: { strategy, ageing: '1d' } }), '/yardmaster.yaml');
  const pool = newPool({ version: 1, policy }, null, 0);
  // A live orchestrator carries fewer tickets than this, and leaves the rest with their tasks.
  pool.queue.maxBytes = Infinity;
  let count = 0;
  const send = (event) => reduce(pool, event, count);
  const ask = (shape) => {
    const { requires = [], ...rest } = shape(++count);
    const ticket = {
      task: `t${count}`,
      serial: count,
      run: 'r',
      sinceMs: count,
      needs: { requires, worktree: false },
      ...rest,
    };
    send({ kind: 'claim', claim: { ticket } });
  };
  for (const name of Object.keys(agents)) send({ kind: 'worker-seen', agent: name, worker: 'w' });
  send({ kind: 'order', order: { action: 'drain', agent: 'a0', by: '' } });
  send({ kind: 'survey', survey: { exact: true, claims: [], cuts: [], gates: [] } });
  ask(() => ({ priority: 'normal', concurrencyKey: 'taken' }));
  for (let index = 0; index < size + AGENTS; index++) ask(blocked && index < size * 0.9 ? blockedTicket : anyTicket);

  return function decide() {
    const { task, serial, run, agent: name } = pool.leases[1];
    const report = {
      agent: name,
      outcome: 'succeeded',
      code: null,
      failures: 0,
      retryAfterMs: null,
      lostWorker: null,
      spend: NO_SPEND,
    };
    const before = pool.turn;
    send({ kind: 'release', release: { task, serial, run, report } });
    ask(anyTicket);
    return pool.turn - before;
  };
}

function millisecondsPerGrant(decide) {
  let grants = 0;
  const start = performance.now();
  for (let count = 0; count < DECISIONS; count++) grants += decide();
  if (grants < DECISIONS / 2) throw new Error(`Only ${grants} grants were made, so this measures nothing.`);
  return (performance.now() - start) / grants;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

console.log(
  '| Strategy | Head of the queue | 1,000 tickets | 10,000 tickets | Ratio |\n| --- | --- | --- | --- | --- |',
);
for (const strategy of STRATEGY_NAMES) {
  for (const blocked of [false, true]) {
    const rigs = SIZES.map((size) => setUp(strategy, size, blocked));
    const runs = Array.from({ length: REPEATS }, () => rigs.map(millisecondsPerGrant));
    const [small, large] = SIZES.map((_, index) => median(runs.map((run) => run[index])));
    console.log(
      `| ${strategy} | ${blocked ? 'blocked' : 'free'} | ${small.toFixed(2)} ms | ${large.toFixed(2)} ms | ${(large / small).toFixed(2)} |`,
    );
  }
}
