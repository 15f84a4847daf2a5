import type { Policy, Submitted, Task } from '../../../client/index.js';
import { diffPolicies } from '../../../core/change/policy-diff.js';
import { outsideIds } from '../../../core/task/dependencies.js';
import { InputError } from '../../../core/util/errors.js';
import { listSome, plural, printable } from '../../../core/util/text.js';
import { answer, duration, examples, type Program, withYard } from '../../context.js';
import { say } from '../../output.js';
import { addTaskOptions, draftsOf } from '../../tasks/task-options.js';

export function submit(program: Program): void {
  const command = program
    .command('submit')
    .summary('hand tasks to the pool')
    .description(
      'Hand tasks to the pool. With --repo it is a code task; without, a job. It works while every worker is down.',
    )
    .argument('[prompt]', 'what the agent should do')
    .option('--wait', 'wait until each task is final or needs a person')
    .option('--timeout <duration>', 'with --wait: give up after this long', duration('--timeout'))
    .option('--dry-run', 'check the tasks against the configuration and print them, and submit nothing')
    .addHelpText(
      'after',
      examples(
        'submit "Fix the redirect loop on /login" --repo shop --wait',
        `submit --type mail --payload '{"week":52}' --delay 2h`,
        'submit --file jira.csv --repo shop --dry-run',
        'submit --file TODO.md --repo shop',
        'submit --file sheet.tsv --repo shop --map prompt=Details --map id=Ref',
        'submit "Use the new API" --repo shop --after add-api',
      ),
    );
  addTaskOptions(command);
  command.action(async (prompt, { wait, timeout, dryRun }) => {
    if (timeout !== undefined && !wait) throw new InputError('usage', '--timeout: it needs --wait.');
    const drafts = await draftsOf(command, prompt);
    const { checkDrafts } = await import('../../../client/tasks/drafts.js');
    const { markImport } = await import('../../../client/import/mark.js');
    const prepare = (policy: Policy | undefined, local?: Policy): { tasks: Task[]; label?: string } => {
      const tasks = checkDrafts(drafts, policy, local);
      return command.getOptionValue('file') === undefined ? { tasks } : markImport(tasks, drafts);
    };
    const config = (await import('../../../client/connection/open.js')).optionalConfig(program.opts(), say);
    const local = config?.holdsPolicy ? config.policy : undefined;
    const show = (policy: Policy): void => {
      const prepared = prepare(policy);
      const outside = outsideIds(prepared.tasks);
      if (outside.length > 0) say(`These come first, and have to be in the pool already: ${listSome(outside, 20)}.`);
      answer(program, prepared, () => prepared.tasks.map((task) => printable(JSON.stringify(task))));
    };
    if (dryRun) return local ? show(local) : withYard(program, async (yard) => show((await yard.policy()).policy));

    await withYard(program, async (yard) => {
      const { policy } = await yard.policy().catch(() => ({ policy: local }));
      if (policy && local && diffPolicies(policy, local).length > 0) {
        say(
          "Note: the pool's policy differs from this configuration, and it is the policy that counts. See: yardmaster fleet",
        );
      }
      const { tasks: checked, label } = prepare(policy, local);
      const tasks = await yard.submitAll(checked, {
        where: (index) => drafts[index]?.where,
        formerlyAfter: (index) => drafts[index]?.formerlyAfter,
        onProgress: progressOf(drafts.length),
      });
      if (label) say(describeImport(tasks, label));
      const link = tasks.length === 1 ? tasks[0]?.link : yard.link;
      if (link) say(`Web UI: ${link}`);
      if (!wait)
        return answer(program, { tasks, label }, () =>
          tasks.map(({ id, status, existing }) => `${id} ${status}${existing ? ' (submitted before)' : ''}`),
        );
      const { waitAndReport } = await import('../../tasks/follow.js');
      return waitAndReport(program, yard, [...new Set(tasks.map(({ id }) => id))], { timeout, label });
    });
  });
}

const PROGRESS_INTERVAL_MS = 2000;

function progressOf(total: number): (done: number, phase: string) => void {
  let saidAtMs = Date.now();
  return (done, phase) => {
    if (Date.now() - saidAtMs < PROGRESS_INTERVAL_MS) return;
    saidAtMs = Date.now();
    say(`${done} of ${total} ${phase}. If this is cut off, run it again: nothing starts twice.`);
  };
}

function describeImport(tasks: readonly Submitted[], label: string): string {
  const earlier = tasks.filter(({ existing }) => existing).length;
  const unlabelled = tasks.filter(({ labels }) => !labels.includes(label)).length;
  return [
    `Imported ${plural(tasks.length - earlier, 'task')}${earlier > 0 ? `; ${earlier} had been submitted before` : ''}.`,
    unlabelled < tasks.length && `For list, wait and cancel: --label ${label}`,
    unlabelled > 0 &&
      `${plural(unlabelled, 'task')} came in another way first, and keep the labels that they got then.`,
  ]
    .filter(Boolean)
    .join('\n');
}
