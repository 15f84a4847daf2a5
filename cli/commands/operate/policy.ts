import type { PolicyVersion } from '../../../client/index.js';
import { diffPolicies } from '../../../core/change/policy-diff.js';
import { standingLines } from '../../../core/change/policy-standing.js';
import { clip, listSome, oneLine, printable } from '../../../core/util/text.js';
import { BY, linesOf, REASON, seeThrough, YES } from '../../changes/proposals.js';
import { answer, examples, positiveNumber, type Program, withYard } from '../../context.js';

export function policy(program: Program): void {
  const group = program.command('policy').description("change the pool's policy, or look at its versions");

  group
    .command('apply')
    .description("propose the configuration's policy keys as the next version of the policy")
    .option(...REASON)
    .option(...BY)
    .option(...YES)
    .option('--share <percent>', 'try it on this share of the tasks first', positiveNumber('--share'))
    .option('--watch <duration>', 'watch it for at least this long, and roll it back if tasks fare worse')
    .option('--wait', 'stay until the watching is over')
    .option('--overwrite', 'also undo changes that others have made since this file was up to date')
    .option('--dry-run', 'only show the difference')
    .addHelpText(
      'after',
      examples(
        'policy apply --dry-run',
        'policy apply --reason "A second slot for claude"',
        'policy apply --share 20 --watch 1h',
      ),
    )
    .action(({ dryRun, yes, wait, ...options }) =>
      withYard(program, async (yard) => {
        if (!dryRun)
          return seeThrough(program, yard, await yard.policies.apply(options), { yes, wait, by: options.by });
        const [{ version }, changes, { missed }] = await Promise.all([
          yard.policy(),
          yard.drift(),
          yard.policies.standing(),
        ]);
        answer(program, { version, changes, missed, applied: false }, () => [
          ...standingLines({ missed, edits: [] }).map((line) => printable(clip(line, 400))),
          missed.length > 0 && 'As it is, the file would change this:',
          ...linesOf(changes),
          `${changes.length === 0 ? 'No difference. ' : ''}Policy version ${version} stays in force.`,
        ]);
      }),
    );

  group
    .command('pull')
    .description(
      "write others' changes of the policy into the file; its comments, machine keys and edits of other keys stay",
    )
    .addHelpText('after', examples('policy pull'))
    .action(() =>
      withYard(program, async (yard) => {
        const result = await yard.policies.pull();
        answer(program, result, () => [
          ...linesOf(result.pulled),
          `The file is up to date with policy version ${result.version}.`,
          result.replaced.length > 0 &&
            `You had also changed ${printable(listSome(result.replaced, 20))}. The file now has the pool's value there, and yours is shown above.`,
          result.edits.length > 0 && 'Its other edits are kept. To apply them: yardmaster policy apply',
          ...linesOf(result.edits).map((line) => `  ${line}`),
        ]);
      }),
    );

  group
    .command('history')
    .description('list the versions, the newest first, each with what it changed')
    .option('--limit <count>', 'how many (default: 20)', positiveNumber('--limit'))
    .addHelpText('after', examples('policy history', 'policy history --json'))
    .action(({ limit = 20 }) =>
      withYard(program, async (yard) => {
        const found: PolicyVersion[] = [];
        for await (const version of yard.policies.history()) if (found.push(version) > limit) break;
        const versions = found.slice(0, limit).map((version, index) => ({
          ...version,
          changes: diffPolicies((found[index + 1] ?? version).policy, version.policy),
        }));
        answer(program, { versions }, () =>
          versions.flatMap(({ version, at, author, reason, share, change, changes }) => [
            oneLine(
              [`Version ${version}`, at, author, change, share < 100 && `on ${share}% of tasks`, reason]
                .filter(Boolean)
                .join(', '),
              400,
            ),
            ...linesOf(changes).map((line) => `  ${line}`),
          ]),
        );
      }),
    );

  group
    .command('rollback')
    .description('undo the change that is under way, or else propose the last stable version again')
    .option('--to <version>', 'propose this version', positiveNumber('--to'))
    .option(...REASON)
    .option(...BY)
    .option(...YES)
    .addHelpText('after', examples('policy rollback', 'policy rollback --to 3 --reason "Retries were too eager"'))
    .action(({ yes, ...options }) =>
      withYard(program, async (yard) =>
        seeThrough(program, yard, await yard.policies.rollback(options), { yes, wait: true, by: options.by }),
      ),
    );
}
