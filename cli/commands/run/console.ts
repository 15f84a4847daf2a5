import { PAGE_SCOPES } from '../../../core/security/scopes.js';
import { toMs } from '../../../core/util/duration.js';
import { answer, duration, examples, type Program, withLedgerLine } from '../../context.js';
import { say } from '../../output.js';

export function openConsole(program: Program): void {
  program
    .command('console')
    .summary('print a link that signs you in to the console')
    .description(
      'Print a link that signs you in to the console. On a machine that has joined through SSH, also keep a tunnel to it open until Ctrl-C.',
    )
    .option('--expires <duration>', 'how long the link is good for', duration('--expires'), '7d')
    .addHelpText('after', examples('console'))
    .action(async ({ expires }) => {
      const { issueToken } = await import('../../security/sign-in.js');
      const { signInLink } = await import('../../../workers/server/console-address.js');
      const { tunnelToConsole } = await import('../../../workers/server/tunnel.js');
      const { untilInterrupted } = await import('../../serve.js');
      const wish = { scopes: PAGE_SCOPES, lifeMs: toMs(expires), key: program.opts().key };
      const [{ token, consoleUrl, name, expiresAt }, server] = await withLedgerLine(
        program,
        async (line) => [await issueToken(line, wish), line.config?.server] as const,
      );
      const tunnel = server && (await tunnelToConsole(server, consoleUrl, say));
      const signIn = signInLink(tunnel?.url ?? consoleUrl, token);
      answer(program, { status: 'ready', signIn, name, expiresAt }, () => [
        `The console is ready for ${name}: ${signIn}`,
      ]);
      if (!tunnel) return;
      say(`Keep this running, as the link goes through its tunnel. The link's token is good until ${expiresAt}.`);
      await untilInterrupted();
      await tunnel.stop();
    });
}
