// Many tasks fall due at one instant, on an embedded server with Temporal's stock limits.
import { setTimeout as sleep } from 'node:timers/promises';
import { PRIORITIES } from '../dist/core/routing/needs.js';
import { megabytesOf, ratio, seconds } from './measure.mjs';
import { withSink } from './pool.mjs';

const SLOTS = 20;
const STALL_MS = 900_000;

/** `msPerTask` is how long it takes to submit and admit one, so that all can be asleep before they fall due. */
function fallDue(size, msPerTask) {
  const starts = [];
  const onJob = ({ id }) => void starts.push({ id, atMs: Date.now() });
  return withSink(async (yard, { pid }) => {
    const beganMs = Date.now();
    const dueMs = beganMs + 5000 + size * msPerTask;
    const tasks = Array.from({ length: size }, (_, index) => ({
      type: 'tick',
      priority: PRIORITIES[index % 4],
      scheduledAt: new Date(dueMs).toISOString(),
    }));
    const submitted = await yard.submitAll(tasks);
    const last = yard.task(submitted.at(-1).id);
    while (Date.now() < dueMs && !(await last.show()).plan) await sleep(500);
    const asleepMs = Date.now();
    if (asleepMs >= dueMs) throw new Error('Some were not yet admitted at the instant.');
    console.error(
      `${size} admitted in ${seconds(asleepMs - beganMs)}, ${seconds(dueMs - asleepMs)} before the instant`,
    );

    let overflowed = false;
    while (starts.length < size && Date.now() < Math.max(dueMs, starts.at(-1)?.atMs ?? 0) + STALL_MS) {
      await sleep(Math.min(30_000, size * 10));
      overflowed ||= await yard.fleet().then(
        ({ lanes }) => lanes.some(({ more }) => more),
        () => false,
      );
      console.error(
        `${Math.round((Date.now() - dueMs) / 1000)} s after the instant: ${starts.length} of ${size} started`,
      );
    }
    while ((await yard.count('succeeded')) < size && Date.now() < starts.at(-1)?.atMs + 120_000) await sleep(2000);
    const [succeeded, megabytes] = [await yard.count('succeeded'), megabytesOf(pid)];
    const tiers = new Map(submitted.map(({ id, priority }) => [id, PRIORITIES.indexOf(priority)]));
    // The order in which slots were granted, and since when each task had been asking, are in the tasks' own trails.
    const grants = [];
    // The first to ask find the slots free, and are never queued.
    for (const { id } of starts.filter((_, index) => index >= SLOTS && index % Math.ceil(size / 500) === 0)) {
      const { data } = (await yard.task(id).result()).audit.find(({ event }) => event === 'routed');
      grants.push({ tier: tiers.get(id), askedMs: data.serial, grantedMs: data.grantedAtMs });
    }
    // A pair counts if the more urgent task had been queued for 10 s when the other got its slot.
    const pairs = grants.flatMap((grant) =>
      grants
        .filter((urgent) => urgent.tier < grant.tier && urgent.askedMs + 10_000 < grant.grantedMs)
        .map((urgent) => ({ passedOver: urgent.grantedMs > grant.grantedMs })),
    );
    const passedOver = pairs.filter((pair) => pair.passedOver).length;
    const found = {
      succeeded,
      overflowed,
      pairs: pairs.length,
      megabytes,
      twice: starts.length - new Set(starts.map(({ id }) => id)).size,
      early: starts.filter(({ atMs }) => atMs < dueMs).length,
      outOfOrder: `${passedOver} of ${pairs.length} pairs`,
      perSecond: (starts.length * 1000) / (starts.at(-1)?.atMs - dueMs),
      fillMs: starts[SLOTS - 1]?.atMs - dueMs,
      pauseMs: Math.max(...starts.slice(1).map(({ atMs }, index) => atMs - starts[index].atMs)),
      soon: starts.filter(({ atMs }) => atMs < dueMs + 180_000).length,
      msPerTask: (asleepMs - beganMs) / size,
    };
    if (succeeded !== size || starts.length !== size || found.twice + found.early + passedOver > 0)
      throw new Error(`Of ${size} tasks, not each ran once, on time and in order: ${JSON.stringify(found)}`);
    return found;
  }, onJob);
}

export async function burst() {
  // A machine's speed drifts in half an hour, so the baseline runs as often before as after.
  const before = [await fallDue(500, 50), await fallDue(500, 50)];
  const many = await fallDue(12_000, 1.35 * Math.max(...before.map(({ msPerTask }) => msPerTask)));
  if (!many.overflowed || many.pairs === 0) throw new Error('The queue stayed short, so this measures nothing.');
  const small = [...before, await fallDue(500, 50), await fallDue(500, 50)];
  console.error(JSON.stringify({ small, many }));
  const [, lower, upper] = small.toSorted((a, b) => a.perSecond - b.perSecond);
  const few = { ...upper, perSecond: (lower.perSecond + upper.perSecond) / 2 };
  const counts = ({ succeeded, twice, early, outOfOrder }) =>
    `${succeeded} succeeded, ${twice} twice, ${early} early, ${outOfOrder} out of order`;
  const [rate, baseline] = [many.perSecond.toFixed(1), `${few.perSecond.toFixed(1)}, with 500`];
  return [
    [
      'Jobs a second, when 12,000 fall due at once',
      rate,
      baseline,
      ratio(many.perSecond, few.perSecond),
      '0.7x or more',
    ],
    [`Until ${SLOTS} of them have started`, seconds(many.fillMs), seconds(few.fillMs), '', '10 s'],
    ['The longest pause between two starts', seconds(many.pauseMs), seconds(few.pauseMs), '', '10 s'],
    ['Started in the first three minutes', String(many.soon), '', '', ''],
    [
      "The workers' memory after them",
      `${Math.round(many.megabytes)} MB`,
      `${Math.round(few.megabytes)} MB`,
      ratio(many.megabytes, few.megabytes),
      '',
    ],
    ['What became of them', counts(many), counts(few), '', 'Each once, in order'],
  ];
}
