import { examples, type Program } from '../context.js';

export function demo(program: Program): void {
  program
    .command('demo')
    .summary('see it work, with no key and no model')
    .description(
      'Run five tasks on a small repository in a temporary folder. At a terminal you approve one yourself, and the Web UI stays up.',
    )
    .option('--keep', 'leave the folder in place afterwards')
    .addHelpText('after', examples('demo', 'demo --keep'))
    .action(async ({ keep }) => {
      const { runDemo } = await import('../demo.js');
      await runDemo(program, keep ?? false);
    });
}
