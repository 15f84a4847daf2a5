// Jobs a second, with every role and the ledger, beside a bare workflow of five no-op activities on the same server.
import { withBullMq } from './baselines/bullmq.mjs';
import { withBareTemporal } from './baselines/temporal.mjs';
import { interleaved, ratio, secondsOf, times } from './measure.mjs';
import { runTasks, ticks, withSink } from './pool.mjs';

const JOBS = 300;
const BULLMQ_JOBS = 10_000;

async function rateOfBullMq() {
  return withBullMq({ sink: { kind: 'nothing', capacity: 20 } }, {}, async (runAll) => {
    return BULLMQ_JOBS / (await secondsOf(() => runAll(ticks(BULLMQ_JOBS))));
  });
}

export async function jobs() {
  const { yardmaster, bare, empty, bullMq } = await withSink((yard, pool) =>
    withBareTemporal(pool, {}, (runAll) => {
      const rateOf = (run) => async () => JOBS / (await secondsOf(run));
      const noArguments = times(JOBS, () => []);
      return interleaved(3, {
        yardmaster: rateOf(() => runTasks(yard, pool, ticks(JOBS))),
        bare: rateOf(() => runAll('fiveSteps', noArguments)),
        empty: rateOf(() => runAll('emptyJob', noArguments)),
        bullMq: rateOfBullMq,
      });
    }),
  );
  const rate = yardmaster.toFixed(1);
  return [
    ['Jobs a second', rate, `${bare.toFixed(1)}, bare Temporal`, ratio(yardmaster, bare), '1.2x or more'],
    ['Jobs a second', rate, `${empty.toFixed(1)}, its own calls, empty`, ratio(yardmaster, empty), ''],
    ['Jobs a second', rate, `${Math.round(bullMq)}, BullMQ`, `1/${Math.round(bullMq / yardmaster)}`, ''],
  ];
}
