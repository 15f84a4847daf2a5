import { durationFault } from '../../core/duration.js';
import { InputError } from '../../core/errors.js';
import { answer, configOf, examples, type Program, withYard } from '../context.js';
import { say } from '../output.js';
import { addTaskOptions, draftsOf } from '../task-options.js';

export function submit(program: Program): void {
  const command = program
    .command('submit')
    .summary('hand tasks to the pool')
    .description(
      'Hand tasks to the pool. With --repo it is a code task; without, a job. It works while every worker is down.',
    )
    .argument('[prompt]', 'what the agent should do')
    .option('--wait', 'wait until each task is final or needs a person')
    .option('--timeout <duration>', 'with --wait: give up after this long')
    .option('--dry-run', 'check the tasks against the configuration and print them, and submit nothing')
    .addHelpText(
      'after',
      examples(
        'submit "Fix the redirect loop on /login" --repo shop --wait',
        `submit --type mail --payload '{"week":52}' --delay 2h`,
        'submit --file backlog.jsonl --repo shop --label sprint-12',
      ),
    );
  addTaskOptions(command);
  command.action(async (prompt, { wait, timeout, dryRun }) => {
    const fault = timeout === undefined ? undefined : wait ? durationFault(timeout) : 'it needs --wait';
    if (fault) throw new InputError('usage', `--timeout: ${fault}.`);
    const drafts = await draftsOf(command, prompt);
    if (dryRun) {
      const { checkDrafts } = await import('../../client/submit.js');
      const tasks = checkDrafts(drafts, (await configOf(program)).policy);
      return answer(program, { tasks }, () => tasks.map((task) => JSON.stringify(task)));
    }

    await withYard(program, async (yard) => {
      if ((await yard.drift().catch(() => [])).length > 0) {
        say(
          "Note: the pool's policy differs from this configuration, and it is the policy that counts. See: yardmaster fleet",
        );
      }
      const onProgress = (done: number): void => {
        if (done % 500 === 0) say(`Submitted ${done} of ${drafts.length}.`);
      };
      const tasks = await yard.submitAll(
        drafts.map(({ input }) => input),
        { where: (index) => drafts[index]?.where, onProgress },
      );
      const link = tasks.length === 1 ? tasks[0]?.link : yard.link;
      if (link) say(`Web UI: ${link}`);
      if (!wait)
        return answer(program, { tasks }, () =>
          tasks.map(({ id, status, existing }) => `${id} ${status}${existing ? ' (submitted before)' : ''}`),
        );
      const { waitAndReport } = await import('../follow.js');
      return waitAndReport(program, yard, [...new Set(tasks.map(({ id }) => id))], { timeout });
    });
  });
}
