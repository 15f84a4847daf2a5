import { answer, collect, configOf, examples, positiveNumber, type Program } from '../../context.js';
import { say } from '../../output.js';

export function join(program: Program): void {
  program
    .command('join')
    .summary("join another machine's pool through SSH")
    .description(
      "Join the pool of a machine that runs up. It writes a yardmaster.yaml with this machine's agent programs and the pool's repositories, proposes those agents to the pool, and serves them until Ctrl-C. From then on, up does that.",
    )
    .argument('<destination>', 'as ssh takes it: USER@HOST, or a name from its configuration')
    .option('--client', 'only to submit and review: serve nothing, and end at once')
    .option('--name <name>', "what the pool calls this machine (default: its host's name)")
    .option('--port <port>', "that machine's server.port", positiveNumber('--port'), 7233)
    .option('--pool <name>', 'which pool, if its server has several')
    .option('--encryption-key <id=secret>', 'a key of an encrypted pool, as in k1=file:~/k1; can be repeated', collect)
    .option('--ssh-config <file>', "ssh's configuration, in place of ~/.ssh/config")
    .addHelpText('after', examples('join yard@build-1', 'join yard@build-1 --client'))
    .action(async (ssh, options) => {
      const { joinPool } = await import('../../init/join.js');
      const joined = await joinPool({ ...options, ...program.opts(), ssh }, say);
      if (options.client) {
        return answer(program, joined, () => [
          `Joined pool ${joined.pool}. Commands in this folder and below it now reach it.`,
          'Next: yardmaster list, yardmaster approve, or yardmaster console',
        ]);
      }
      program.setOptionValue('config', joined.file);
      await (await import('../../serve.js')).serveAll(program, await configOf(program));
    });
}
