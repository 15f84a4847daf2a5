// Jobs a second on one server: with one pool, with a second control worker for it, and with a second pool.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../dist/client/index.js';
import { interleaved, ratio, secondsOf } from './measure.mjs';
import { CLI, runTasks, ticks, withProcess, withSink } from './pool.mjs';

const JOBS = 200;

export function scale() {
  return withSink(async (first, pool) => {
    const rateOf = async (...yards) => {
      const run = (count) => Promise.all(yards.map((yard) => runTasks(yard, pool, ticks(count / yards.length))));
      // A worker that has just started is slow for its first jobs.
      await run(100);
      return JOBS / (await secondsOf(() => run(JOBS)));
    };
    const config = join(pool.dir, 'second.yaml');
    writeFileSync(config, JSON.stringify({ ...pool.settings, pool: 'second', dataDir: 'second' }));
    const { one, workers, pools } = await interleaved(3, {
      one: () => rateOf(first),
      workers: () => withProcess(CLI, ['worker', '--control', '--config', pool.config], () => rateOf(first)),
      pools: () =>
        withProcess(CLI, ['worker', '--config', config], async () => {
          const second = await connect({ config, address: pool.address });
          return rateOf(first, second).finally(() => second.close());
        }),
    });
    const row = (how, rate) => [
      `Jobs a second, with ${how}`,
      rate.toFixed(1),
      `${one.toFixed(1)}, with one`,
      ratio(rate, one),
      '',
    ];
    return [row('two control workers', workers), row('two pools', pools)];
  });
}
