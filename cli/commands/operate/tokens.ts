import { isScope, PAGE_SCOPES, type Scope, SCOPES } from '../../../core/security/scopes.js';
import { toMs } from '../../../core/util/duration.js';
import { InputError } from '../../../core/util/errors.js';
import { answer, duration, examples, type Program, withLedgerLine } from '../../context.js';
import { say } from '../../output.js';
import { table } from '../../render/table.js';

function collectScopes(given: string, earlier: Scope[] = []): Scope[] {
  const words = given.split(',').map((word) => word.trim());
  if (words.every(isScope)) return [...new Set([...earlier, ...words])];
  throw new InputError(
    'invalid_scope',
    `--scope: "${given}" is not a scope. They are: ${Object.keys(SCOPES).join(', ')}.`,
  );
}

export function tokens(program: Program): void {
  const group = program.command('tokens').description('make, list and revoke tokens for the console and its API');

  group
    .command('new')
    .description('print a new token. If the policy has access, your key signs a delegation to it, and stays here')
    .argument('[name]', 'whose it is (default: the current user, or the owner of the key)')
    .option('--scope <scopes>', `what it may do; can be repeated (default: ${PAGE_SCOPES.join(',')})`, collectScopes)
    .option('--expires <duration>', 'how long it is good for', duration('--expires'), '30d')
    .addHelpText(
      'after',
      `\nScopes:\n${Object.entries(SCOPES)
        .map(([scope, what]) => `  ${scope.padEnd(8)} ${what}`)
        .join('\n')}`,
    )
    .addHelpText(
      'after',
      examples(
        'tokens new',
        'tokens new ci --scope submit,read --expires 365d',
        'tokens new prometheus --scope metrics',
      ),
    )
    .action(async (given, { scope: scopes = PAGE_SCOPES, expires }) => {
      if (toMs(expires) === 0) throw new InputError('invalid_duration', '--expires: it has to be longer than 0s.');
      const { issueToken } = await import('../../security/sign-in.js');
      const { codecEndpoint, signInLink } = await import('../../../workers/server/console-address.js');
      const wish = { name: given, scopes, lifeMs: toMs(expires), key: program.opts().key };
      const { consoleUrl: url, ...issued } = await withLedgerLine(program, (line) => issueToken(line, wish));
      const signIn = scopes.includes('read') ? signInLink(url, issued.token) : null;
      const codec = scopes.includes('codec') ? codecEndpoint(url, issued.token) : null;
      say(
        `Token ${issued.id} is for ${issued.name}${issued.signs ? ', and signs in that name' : ''}. It is shown only now, and expires at ${issued.expiresAt}.`,
      );
      if (signIn) say(`Sign in: ${signIn}`);
      if (codec) say(`The codec endpoint for Temporal's Web UI: ${codec}`);
      answer(program, { ...issued, signIn, codec }, () => [issued.token]);
    });

  group
    .command('list')
    .description('list the tokens that have not expired')
    .addHelpText('after', examples('tokens list'))
    .action(async () => {
      const found = await withLedgerLine(program, (line) => line.all({ kind: 'tokens' }));
      const rows = found.map(({ id, name, expiresAt, revokedAt, keyRevoked, signs, scopes }) => [
        id,
        name,
        revokedAt ? 'revoked' : keyRevoked ? 'key revoked' : expiresAt,
        signs ? 'yes' : 'no',
        scopes.join(', '),
      ]);
      answer(program, { tokens: found }, () =>
        rows.length > 0 ? table(['ID', 'NAME', 'EXPIRES', 'SIGNS', 'SCOPES'], rows) : ['No tokens.'],
      );
    });

  group
    .command('revoke')
    .description("make a token, or all of a person's, count no more")
    .argument('<token>', 'an id or a name, as tokens list gives them')
    .addHelpText('after', examples('tokens revoke 3fa9c01b77d2', 'tokens revoke ada'))
    .action(async (given) => {
      // A whole token names its id, and its secret goes no further.
      const which = /^ym_([0-9a-f]{12})_/.exec(given)?.[1] ?? given;
      const revoked = await withLedgerLine(program, (line) => line.all({ kind: 'revoke-token', which }));
      answer(program, { revoked }, () => revoked.map((id) => `Revoked ${id}.`));
    });
}
