import { configOf, examples, type Program } from '../../context.js';

export function up(program: Program): void {
  program
    .command('up')
    .summary('run the Temporal server, all workers and the console')
    .description(
      'Run the embedded Temporal server, all workers and the console, until Ctrl-C. With TEMPORAL_ADDRESS or a Temporal profile, join that cluster instead. On a machine that has joined another, run its agents and checks.',
    )
    .addHelpText('after', examples('up', 'up --config ops/yardmaster.yaml'))
    .action(async () => {
      const config = await configOf(program);
      const { serveAll } = await import('../../serve.js');
      await serveAll(program, config);
    });
}
