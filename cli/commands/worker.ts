import { collect, configOf, examples, type Program } from '../context.js';

export function worker(program: Program): void {
  program
    .command('worker')
    .summary('run workers for a server that is already up')
    .description(
      'Run workers for a server that is already up. With no option, that is the control worker and every agent.',
    )
    .option('--control', 'run the workflows and keep the ledger')
    .option('--agent <name>', 'serve this agent; can be repeated', collect)
    .addHelpText('after', examples('worker', 'worker --control', 'worker --agent claude --agent codex'))
    .action(async ({ control, agent }) => {
      const config = await configOf(program);
      const all = { control: true, agents: Object.keys(config.agents) };
      const roles = control || agent ? { control: control ?? false, agents: [...new Set(agent)] } : all;
      const { serve } = await import('../serve.js');
      await serve(program, config, { server: false, roles });
    });
}
