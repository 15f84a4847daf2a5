import { subjectOf } from '../../../core/protocol/names.js';
import { PUBLIC_KEY } from '../../../core/security/signature.js';
import { isoTime, toMs } from '../../../core/util/duration.js';
import { InputError } from '../../../core/util/errors.js';
import { tryParseJson } from '../../../core/util/json.js';
import { plural, printable } from '../../../core/util/text.js';
import { answer, configOf, duration, examples, positiveNumber, type Program, withLedgerLine } from '../../context.js';
import { EXIT, say } from '../../output.js';
import { table } from '../../render/table.js';

export function audit(program: Program): void {
  const group = program.command('audit').description('read and check the permanent record');

  group
    .command('show')
    .description('show the latest entries, the oldest of them first')
    .argument('[id]', 'a task or a change; or orchestrator, policy or tokens')
    .option('--since <duration>', 'only entries of that last while, as in 12h', duration('--since'))
    .option('--event <name>', 'only entries of this kind, such as approve or refused')
    .option('--limit <count>', 'how many (default: 200)', positiveNumber('--limit'))
    .addHelpText('after', examples('audit show fix-login', 'audit show --event refused --since 1d'))
    .action(async (id, { since, event, limit = 200 }) => {
      const selection = {
        subject: id === undefined || ['orchestrator', 'policy', 'tokens'].includes(id) ? id : subjectOf(id),
        events: event === undefined ? undefined : [event],
        since: since && isoTime(Date.now() - toMs(since)),
      };
      const found = await withLedgerLine(program, (line) =>
        line.all({ kind: 'entries', ...selection, limit: Math.ceil(limit) }),
      );
      const entries = found.toReversed().map(({ kind, data, ...entry }) => ({ ...entry, data: tryParseJson(data) }));
      const rows = entries.map(({ at, subject, role, event: what, message }) => [at, subject, role, what, message]);
      answer(program, { entries }, () =>
        rows.length > 0 ? table(['TIME', 'OF', 'ROLE', 'EVENT', 'WHAT'], rows) : ['No entries.'],
      );
    });

  group
    .command('export')
    .description('print the whole audit as JSON Lines, decrypted, with its signatures')
    .addHelpText('after', examples('audit export > audit.jsonl'))
    .action(async () => {
      const { exportAudit } = await import('../../security/audit.js');
      await withLedgerLine(program, (line) => exportAudit(line.rows({ kind: 'audit' })));
    });

  group
    .command('verify')
    .description('find entries that were edited, removed or reordered, in the ledger or in an export')
    .argument('[file]', 'an export; it needs no ledger and no configuration')
    .option('--signed-by <key>', "the ledger's public key (default: that of this machine's ledger)")
    .addHelpText('after', examples('audit verify', 'audit verify audit.jsonl --signed-by ed25519:…'))
    .action(async (file, { signedBy }) => {
      if (signedBy !== undefined && !PUBLIC_KEY.test(signedBy))
        throw new InputError('invalid_key', '--signed-by: must be a public key, as audit verify prints it.');
      const { verifyFile } = await import('../../security/audit.js');
      const { ledgerSigner } = await import('../../../workers/ledger.js');
      const key =
        signedBy ??
        (
          await configOf(program)
            .then(ledgerSigner)
            .catch(() => undefined)
        )?.publicKey;
      const result =
        file === undefined
          ? await withLedgerLine(program, (line) => line.one({ kind: 'verify', key }))
          : await verifyFile(file, key);
      if (key === undefined)
        say(
          `The key is taken from the ${file === undefined ? 'ledger' : 'file'} itself, so whoever rewrote all of it would pass. Compare it, or give --signed-by.`,
        );
      const { ok, entries, chains, records, head, faults } = result;
      answer(program, { ...result, keyTrusted: key !== undefined }, () => [
        ...faults.map(printable),
        `${ok ? 'Intact' : 'NOT intact'}: ${entries} entries in ${plural(chains, 'chain')}, and ${plural(records, 'signed change record')}.`,
        `  Key   ${result.key}`,
        `  Head  ${printable(head ?? 'none')}`,
      ]);
      if (!ok) process.exitCode = EXIT.failed;
    });
}
