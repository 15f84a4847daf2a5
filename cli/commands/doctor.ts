import { printable } from '../../core/text.js';
import { answer, configOf, examples, type Program } from '../context.js';
import { EXIT, style } from '../output.js';

const STYLES = { ok: 'green', warn: 'yellow', fail: 'red' } as const;

export function doctor(program: Program): void {
  program
    .command('doctor')
    .description('check the configuration and all that it needs on this machine')
    .addHelpText('after', examples('doctor'))
    .action(async () => {
      const config = await configOf(program);
      const { examine } = await import('../checkup.js');
      const checks = await examine(config);
      const ok = checks.every(({ status }) => status !== 'fail');
      const width = Math.max(...checks.map(({ name }) => name.length));
      answer(program, { ok, checks }, () =>
        checks.map(
          ({ status, name, message }) =>
            `${style(STYLES[status], status.padEnd(4))}  ${name.padEnd(width)}  ${printable(message)}`,
        ),
      );
      if (!ok) process.exitCode = EXIT.failed;
    });
}
