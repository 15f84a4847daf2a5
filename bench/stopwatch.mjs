import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from './measure.mjs';

/** An agent of one slot that sleeps for as long as a file says, and notes by its own clock when it began and ended. */
export function stopwatch(dir) {
  const script = 'read s < "$0/seconds"; date +%s%3N >> "$0/times"; sleep "$s"; date +%s%3N >> "$0/times"';
  return { kind: 'command', run: ['sh', '-c', script, dir] };
}

/** The median gap between two of its processes while `run` lasts, and the share of the time in which one ran. */
export async function gapsIn(dir, secondsEach, run) {
  writeFileSync(join(dir, 'seconds'), `${secondsEach}\n`);
  writeFileSync(join(dir, 'times'), '');
  await run();
  const times = readFileSync(join(dir, 'times'), 'utf8').trim().split('\n').map(Number);
  const gaps = times.flatMap((ms, index) => (index > 0 && index % 2 === 0 ? ms - times[index - 1] : []));
  // From the first end to the last, which holds one gap for each process.
  const processMs = median(times.flatMap((ms, index) => (index % 2 === 1 ? ms - times[index - 1] : [])));
  return { processMs, gapMs: median(gaps), busy: 1 - gaps.reduce((sum, ms) => sum + ms) / (times.at(-1) - times[1]) };
}
