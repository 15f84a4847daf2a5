// Many tasks fall due at one instant, on an embedded server with Temporal's stock limits.
// Run it with `npm run bench:burst`, or `npm run bench:burst -- 500 3000` for other sizes.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePorts } from '../dist/activities/adapters/ports.js';
import { PRIORITIES } from '../dist/core/ticket.js';
import { withPool } from './pool.mjs';

const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [500, 12_000];
const SLOTS = 20;
const STALL_MS = 900_000;

async function withSink(work) {
  const [port] = await freePorts(1);
  const starts = [];
  const agent = createServer((request, response) => {
    void json(request).then(({ id }) => response.end(String(starts.push({ id, atMs: Date.now() }))));
  }).listen(port, '127.0.0.1');
  const agents = { sink: { kind: 'http', url: `http://127.0.0.1:${port}`, capacity: SLOTS } };
  return withPool(
    () => ({ agents }),
    (yard) => work(yard, starts),
  ).finally(() => agent.close());
}

/** `msPerTask` is how long it takes to submit and admit one, so that all can be asleep before they fall due. */
function burst(size, msPerTask) {
  return withSink(async (yard, starts) => {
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

    while (starts.length < size && Date.now() < Math.max(dueMs, starts.at(-1)?.atMs ?? 0) + STALL_MS) {
      await sleep(Math.min(30_000, size * 10));
      console.error(
        `${Math.round((Date.now() - dueMs) / 1000)} s after the instant: ${starts.length} of ${size} started`,
      );
    }
    const tiers = new Map(submitted.map(({ id, priority }) => [id, PRIORITIES.indexOf(priority)]));
    // The order in which slots were granted, and since when each task had been asking, are in the tasks' own trails.
    const grants = [];
    // The first to ask find the slots free, and are never queued.
    for (const { id } of starts.filter((_, index) => index >= SLOTS && index % Math.ceil(size / 500) === 0)) {
      const { data } = (await yard.task(id).result()).audit.find(({ event }) => event === 'routed');
      grants.push({ tier: tiers.get(id), askedMs: data.serial, grantedMs: data.grantedAtMs });
    }
    const passedOver = (grant) =>
      grants.some(
        (other) =>
          other.tier < grant.tier && other.grantedMs > grant.grantedMs && other.askedMs + 10_000 < grant.grantedMs,
      );
    for (const grant of grants.filter(passedOver)) {
      console.error(
        `Out of order: a task of tier ${grant.tier}, ${Math.round((grant.grantedMs - dueMs) / 1000)} s after the instant`,
      );
    }
    return {
      size,
      ran: new Set(starts.map(({ id }) => id)).size,
      twice: starts.length - new Set(starts.map(({ id }) => id)).size,
      early: starts.filter(({ atMs }) => atMs < dueMs).length,
      outOfOrder: `${grants.filter(passedOver).length} of ${grants.length}`,
      perSecond: (starts.length * 1000) / (starts.at(-1)?.atMs - dueMs),
      firstStartAfterS: Math.round((starts[0]?.atMs - dueMs) / 1000),
      allAsleep: asleepMs < dueMs,
      msPerTask: (asleepMs - beganMs) / size,
    };
  });
}

const results = [];
for (const size of SIZES) {
  results.push(await burst(size, (results[0]?.msPerTask ?? 60) * 1.1));
  const { perSecond, msPerTask, ...counts } = results.at(-1);
  console.log(
    JSON.stringify({
      ...counts,
      perSecond: Number(perSecond.toFixed(2)),
      ratio: Number((perSecond / results[0].perSecond).toFixed(2)),
    }),
  );
}
