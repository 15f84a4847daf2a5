// Bare Temporal, in a process of its own: a workflow worker, and an activity worker for each agent.
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { attempt } from './attempt.mjs';

const { address, queue, agents } = JSON.parse(process.argv[2]);
Runtime.install({ logger: new DefaultLogger('ERROR') });
const connection = await NativeConnection.connect({ address });
const workflowsPath = fileURLToPath(new URL('workflows.mjs', import.meta.url));
const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
const handleOf = (id) => Context.current().client.workflow.getHandle(id);
const ask = async () => {
  const asking = handleOf(Context.current().info.workflowExecution.workflowId);
  // Once its workflow task is over, as an orchestrator's answer comes.
  setTimeout(() => void asking.signal('grant'), 200);
};
const workers = await Promise.all([
  Worker.create({
    connection,
    taskQueue: queue,
    // Without a stack trace of every promise, like Yardmaster's own workflows.
    workflowBundle: { code: code.replace(/\n(?=\/\/# sourceMappingURL=[^\n]*\n?$)/, '\nError.stackTraceLimit = 0;\n') },
    activities: { nothing: async () => undefined, ask },
  }),
  ...Object.entries(agents).map(async ([name, agent]) =>
    Worker.create({
      // One connection may have only one worker on a queue.
      connection: await NativeConnection.connect({ address }),
      taskQueue: `${queue}.agents`,
      maxConcurrentActivityTaskExecutions: agent.capacity ?? 1,
      activities: {
        async work({ confirmer, ...job }) {
          if (confirmer) await handleOf(confirmer).executeUpdate('confirm');
          return attempt(name, agent, job);
        },
      },
    }),
  ),
]);
const running = Promise.all(workers.map((worker) => worker.run()));
console.log('ready');
await running;
