import { InputError } from '../../core/errors.js';
import { collect, configOf, examples, type Program } from '../context.js';

export function worker(program: Program): void {
  program
    .command('worker')
    .summary('run workers for a server that is already up')
    .description(
      'Run workers for a server that is already up. With no option, that is the control worker and every agent.',
    )
    .option('--control', 'run the workflows and keep the ledger')
    .option('--agent <name>', 'serve this agent; can be repeated', collect)
    .option('--ssh <destination>', 'join the embedded server of that machine, through a tunnel that is kept open')
    .option('--ssh-config <file>', "ssh's configuration, in place of ~/.ssh/config")
    .addHelpText('after', examples('worker', 'worker --control', 'worker --agent claude-2 --ssh yard@build-1'))
    .action(async ({ control, agent, ssh, sshConfig }) => {
      if (ssh === undefined ? sshConfig !== undefined : control || !agent) {
        const why = 'The control worker stays with the server and the ledger.';
        throw new InputError('usage', `--ssh goes with --agent, and --ssh-config with --ssh. ${why}`);
      }
      const config = await configOf(program);
      const all = { control: true, agents: Object.keys(config.agents) };
      const roles = control || agent ? { control: control ?? false, agents: [...new Set(agent)] } : all;
      const { serve } = await import('../serve.js');
      if (ssh === undefined) return serve(program, config, { server: false, roles });

      const [{ freePorts }, { embeddedEndpoint }] = await Promise.all([
        import('../../workers/ports.js'),
        import('../../client/endpoint.js'),
      ]);
      const [localPort = 0] = await freePorts(1);
      const tunnel = { destination: ssh, sshConfig, localPort, remotePort: config.server.port };
      const endpoint = { ...embeddedEndpoint({ ...config.server, port: localPort }), uiUrl: null };
      await serve(program, config, { server: false, tunnel, roles }, endpoint);
    });
}
