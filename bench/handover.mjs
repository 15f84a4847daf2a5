// From the end of one agent process to the start of the next, with work queued for one slot.
import { withBareTemporal } from './baselines/temporal.mjs';
import { interleaved, median, percent, ratio } from './measure.mjs';
import { runTasks, ticks, withPool } from './pool.mjs';
import { gapsIn, stopwatch } from './stopwatch.mjs';

export async function handover() {
  const { brief, bareBrief, confirmed, ownMs, long, bareLong } = await withPool(
    (dir) => ({ agents: { watch: stopwatch(dir) } }),
    (yard, pool) =>
      withBareTemporal(pool, pool.settings.agents, async (runAll, queue, taskQueue) => {
        await pool.temporal.workflow.start('confirmer', { taskQueue, workflowId: 'confirmer' });
        const ours = (count) => runTasks(yard, pool, ticks(count));
        // What an attempt takes beyond its process, with no call to Temporal in it.
        const aroundProcess = async () => {
          let views = [];
          const { processMs } = await gapsIn(pool.dir, 0.3, async () => (views = await ours(25)));
          const attempts = views.flatMap((view) => view.attempts);
          return (
            median(attempts.map(({ startedAt, endedAt }) => Date.parse(endedAt) - Date.parse(startedAt))) - processMs
          );
        };
        const bare = (count, confirmer) =>
          runAll(
            'oneJob',
            ticks(count).map((job) => [queue, { ...job, confirmer }]),
          );
        return interleaved(3, {
          brief: () => gapsIn(pool.dir, 0.3, () => ours(25)),
          bareBrief: () => gapsIn(pool.dir, 0.3, () => bare(25)),
          confirmed: () => gapsIn(pool.dir, 0.3, () => bare(25, 'confirmer')),
          ownMs: aroundProcess,
          long: () => gapsIn(pool.dir, 10, () => ours(3)),
          bareLong: () => gapsIn(pool.dir, 10, () => bare(3)),
        });
      }),
  );
  return [
    [
      'Gap between two agent processes',
      `${brief.gapMs} ms`,
      `${bareBrief.gapMs} ms, bare Temporal`,
      ratio(brief.gapMs, bareBrief.gapMs),
      '40 ms',
    ],
    [
      'The same',
      `${brief.gapMs} ms`,
      `${confirmed.gapMs} ms, bare with one question`,
      ratio(brief.gapMs, confirmed.gapMs),
      '',
    ],
    ["Of that, the attempt's own work", `${ownMs} ms`, '', '', ''],
    [
      'A slot is busy, on tasks of 10 s',
      percent(long.busy),
      `${percent(bareLong.busy)}, bare Temporal`,
      ratio(long.busy, bareLong.busy),
      '99%',
    ],
  ];
}
