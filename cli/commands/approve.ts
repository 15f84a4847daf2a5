import { InputError } from '../../core/errors.js';
import { answer, examples, type Program, withYard } from '../context.js';
import { EXIT, isInteractive, say } from '../output.js';
import { describeDecided } from '../render/decided.js';

export function approve(program: Program): void {
  program
    .command('approve')
    .summary('approve work that waits at its gate')
    .description(
      'Approve work that waits at its gate. At a terminal it shows the evidence and asks; elsewhere it needs --digest.',
    )
    .argument('<id>')
    .option('--digest <digest>', 'the digest of the work that you looked at, as show prints it')
    .option('--note <text>', 'a remark for the record')
    .option('--by <name>', 'who decides (default: the current user)')
    .addHelpText('after', examples('approve fix-login', 'approve fix-login --digest d41f0c9a2be77d03c5a1'))
    .action(async (id, options) => {
      if (options.digest === undefined && (!isInteractive() || program.opts().json)) {
        throw new InputError(
          'digest_required',
          `Away from a terminal, approve needs --digest. To get it: yardmaster show ${id}`,
        );
      }
      await withYard(program, async (yard) => {
        const task = yard.task(id);
        const digest = options.digest ?? (await (await import('../confirm.js')).confirmAtGate(task));
        if (digest === undefined) {
          say('Not approved. The task still waits.');
          process.exitCode = EXIT.failed;
          return;
        }
        const decided = await task.approve({ ...options, digest });
        answer(program, decided, () => [describeDecided(decided)]);
      });
    });
}
