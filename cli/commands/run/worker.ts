import { InputError } from '../../../core/util/errors.js';
import { collect, configOf, examples, type Program } from '../../context.js';

export function worker(program: Program): void {
  program
    .command('worker')
    .summary('run workers for a server that is already up')
    .description(
      'Run workers for a server that is already up. With no option, that is the control worker and every agent and proxy.',
    )
    .option('--control', 'run the workflows and keep the ledger')
    .option('--console', 'serve the console and the API too, where the ledger is')
    .option('--agent <name>', 'serve this agent; can be repeated', collect)
    .option('--checks', "check and deliver the file's repositories, with or without an agent")
    .option(
      '--proxy <name>',
      'serve this traffic target, or NAME/HOST of one with several hosts; can be repeated',
      collect,
    )
    .option('--ssh <destination>', 'join the embedded server of that machine, through a tunnel that is kept open')
    .option('--ssh-config <file>', "ssh's configuration, in place of ~/.ssh/config")
    .addHelpText('after', examples('worker', 'worker --control', 'worker --agent claude-2 --ssh yard@build-1'))
    .action(async ({ control, console: site, checks, agent, proxy, ssh, sshConfig }) => {
      if (ssh === undefined ? sshConfig !== undefined : control || site || !(agent ?? proxy ?? checks)) {
        const why = 'The control worker and the console stay with the server and the ledger.';
        throw new InputError(
          'usage',
          `--ssh goes with --agent, --checks or --proxy, and --ssh-config with --ssh. ${why}`,
        );
      }
      const config = await configOf(program);
      const { allRoles, serve } = await import('../../serve.js');
      const chosen = { control: control ?? false, checks, agents: [...new Set(agent)], proxies: [...new Set(proxy)] };
      const parts = {
        server: false,
        console: site,
        tunnel: ssh === undefined ? undefined : { ssh, sshConfig },
        roles: control || checks || agent || proxy ? chosen : allRoles(config),
      };
      await serve(program, config, parts);
    });
}
