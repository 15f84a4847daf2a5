import { parseStatus, TASK_STATUSES } from '../../../core/task/states.js';
import { answer, collect, examples, positiveNumber, type Program, withYard } from '../../context.js';
import { say } from '../../output.js';
import { taskTable } from '../../render/tasks.js';

export function list(program: Program): void {
  program
    .command('list')
    .description('list tasks, the open ones first')
    .option('--changes', 'list changes of the policy and of traffic instead')
    .option('--status <state>', TASK_STATUSES.join(', '), parseStatus)
    .option('--label <label>', 'only tasks with this label; can be repeated', collect)
    .option('--submitter <name>', 'only tasks that this person submitted')
    .option('--repo <name>', 'only tasks of this repository')
    .option('--limit <count>', 'tasks to a page, up to 1000 (default: 500)', positiveNumber('--limit'))
    .option('--cursor <cursor>', 'go on from an earlier page')
    .addHelpText('after', examples('list', 'list --status awaiting-approval', 'list --label sprint-12 --json'))
    .action(({ label, ...options }) =>
      withYard(program, async (yard) => {
        const page = await yard.list({ ...options, labels: label });
        answer(program, page, () => (page.tasks.length > 0 ? taskTable(page.tasks) : ['No tasks.']));
        if (page.cursor !== null && !program.opts().json) say(`There may be more: add --cursor ${page.cursor}`);
      }),
    );
}
