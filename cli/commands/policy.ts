import { describeChange } from '../../core/policy-diff.js';
import { oneLine } from '../../core/text.js';
import { answer, examples, type Program, withYard } from '../context.js';

export function policy(program: Program): void {
  program
    .command('policy')
    .description("change the pool's policy")
    .command('apply')
    .description("make the configuration's governed keys the next version of the policy")
    .option('--reason <text>', 'why, for the record')
    .option('--by <name>', 'who decides (default: the current user)')
    .option('--dry-run', 'only show the difference')
    .addHelpText('after', examples('policy apply --dry-run', 'policy apply --reason "A second slot for claude"'))
    .action(({ dryRun, ...options }) =>
      withYard(program, async (yard) => {
        const { version, changes } = dryRun
          ? { version: (await yard.policy()).version, changes: await yard.drift() }
          : await yard.applyPolicy(options);
        const applied = !dryRun && changes.length > 0;
        answer(program, { version, changes, applied }, () => [
          ...changes.map((change) => oneLine(describeChange(change), 400)),
          `${changes.length === 0 ? 'No difference. ' : ''}Policy version ${version} ${applied ? 'is now' : 'stays'} in force.`,
        ]);
      }),
    );
}
