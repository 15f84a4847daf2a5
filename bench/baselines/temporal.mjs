import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { withProcess } from '../pool.mjs';

/** Gives `work` a function that starts a workflow for each list of arguments, and returns when all have ended. */
export function withBareTemporal({ address, temporal }, agents, work) {
  const queue = `bare-${randomUUID()}`;
  const runAll = async (type, argumentLists) => {
    const start = (args) => temporal.workflow.start(type, { args, taskQueue: queue, workflowId: randomUUID() });
    await pMap(await pMap(argumentLists, start, { concurrency: 16 }), (handle) => handle.result(), { concurrency: 4 });
  };
  const script = new URL('temporal-worker.mjs', import.meta.url);
  return withProcess(script, [JSON.stringify({ address, queue, agents })], () =>
    work(runAll, `${queue}.agents`, queue),
  );
}
