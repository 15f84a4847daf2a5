import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { Draft } from '../../client/submit.js';
import { durationFault } from '../../core/duration.js';
import { InputError, messageOf } from '../../core/errors.js';
import { isRecord, tryParseJson } from '../../core/json.js';
import { answer, collect, configOf, examples, type Program, withYard } from '../context.js';
import { say } from '../output.js';

export function submit(program: Program): void {
  program
    .command('submit')
    .summary('hand tasks to the pool')
    .description(
      'Hand tasks to the pool. With --repo it is a code task; without, a job. It works while every worker is down.',
    )
    .argument('[prompt]', 'what the agent should do')
    .option('--file <file>', 'read tasks from JSON or JSON Lines (- is stdin); the options below are then defaults')
    .option('--repo <name>', 'the repository to change')
    .option('--id <id>', 'an id of your own; the same id and content again changes nothing')
    .option('--type <type>', 'the type of task')
    .option('--title <text>', 'a title for people')
    .option('--payload <json>', 'input for the agent')
    .option('--requires <capability>', 'what the agent must be able to do; can be repeated', collect)
    .option('--label <label>', 'a label to select it by; can be repeated', collect)
    .option('--priority <tier>', 'critical, high, normal or low')
    .option('--delay <duration>', 'start no sooner than this from now, as in 2h')
    .option('--scheduled-at <time>', 'start no sooner than this, as in 2030-01-31T02:00:00Z')
    .option('--approval <rule>', 'always or risky, to be asked more often than the policy says')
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
    )
    .action(async (prompt, { file, wait, timeout, dryRun, label, payload, ...fields }) => {
      const fault = timeout === undefined ? undefined : wait ? durationFault(timeout) : 'it needs --wait';
      if (fault) throw new InputError('usage', `--timeout: ${fault}.`);
      if (file !== undefined && prompt !== undefined)
        throw new InputError('usage', 'Give a prompt or --file, not both.');
      const defaults = {
        ...fields,
        prompt,
        labels: label,
        payload: payload === undefined ? undefined : parsePayload(payload),
      };
      const drafts: Draft[] =
        file === undefined
          ? [{ input: defaults }]
          : (await readDrafts(file)).map((draft) => withDefaults(draft, defaults));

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

function parsePayload(text: string): unknown {
  const payload = tryParseJson(text);
  if (payload === undefined)
    throw new InputError('invalid_json', `--payload: that is not JSON. Write it as in '{"week":52}'.`);
  return payload;
}

async function readDrafts(file: string): Promise<Draft[]> {
  const { readTaskFile } = await import('../../client/task-file.js');
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw new InputError('unreadable_file', `Cannot read ${file}: ${messageOf(error)}`);
  });
  return readTaskFile(bytes, file === '-' ? 'stdin' : file);
}

/** A task's own fields win. Labels add up, so that `--label` marks every task of a file. */
function withDefaults({ input, where }: Draft, defaults: { labels: string[] | undefined }): Draft {
  if (!isRecord(input)) return { input, where };
  const start = 'delay' in input || 'scheduledAt' in input ? { delay: undefined, scheduledAt: undefined } : {};
  const labels =
    Array.isArray(input.labels) && defaults.labels
      ? { labels: [...new Set([...input.labels, ...defaults.labels])] }
      : {};
  return { input: { ...defaults, ...start, ...input, ...labels }, where };
}
