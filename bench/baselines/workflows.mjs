import {
  condition,
  defineSignal,
  defineUpdate,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
} from '@temporalio/workflow';

export async function fiveSteps() {
  const { nothing } = proxyActivities({ startToCloseTimeout: '1m' });
  for (let step = 0; step < 5; step++) await nothing();
}

/** The calls to Temporal of one of Yardmaster's jobs, with nothing in them, and with no orchestrator behind its grant. */
export async function emptyJob() {
  const local = proxyLocalActivities({ startToCloseTimeout: '1m' });
  const enter = (status) => {
    upsertMemo({ status });
    upsertSearchAttributes({ YardStatus: [status] });
    return local.nothing();
  };
  let isGranted = false;
  setHandler(defineSignal('grant'), () => void (isGranted = true));
  await local.nothing();
  await enter('queued');
  await local.ask();
  await condition(() => isGranted);
  await Promise.all([proxyActivities({ startToCloseTimeout: '1m' }).nothing(), enter('running')]);
  await local.nothing();
  await local.nothing();
  await enter('succeeded');
}

/** The least that an orchestrator can do: it says yes. */
export async function confirmer() {
  setHandler(defineUpdate('confirm'), () => true);
  await condition(() => false);
}

/** One attempt after another on a queue that all agents share. */
export async function oneJob(taskQueue, job) {
  const retry = { initialInterval: '1s', backoffCoefficient: 1 };
  await proxyActivities({ taskQueue, startToCloseTimeout: '1h', retry }).work(job);
}
