import { resolve } from 'node:path';
import { plural } from '../../../core/util/text.js';
import type { Manifest } from '../../../workers/backup.js';
import { answer, configOf, examples, type Program } from '../../context.js';

const contentsOf = ({ server, repos }: Manifest): string =>
  `${server ? 'the embedded server, ' : ''}the ledger and the undelivered work in ${plural(repos.length, 'clone')}`;

export function backup(program: Program): void {
  program
    .command('backup')
    .description('write the embedded server, the ledger and undelivered work to one file, also while they run')
    .argument('<file>')
    .addHelpText('after', examples('backup yard.tar.gz'))
    .action(async (file) => {
      const { backUp } = await import('../../../workers/backup.js');
      const manifest = await backUp(await configOf(program), resolve(file));
      answer(program, { file: resolve(file), ...manifest }, () => [`Wrote ${contentsOf(manifest)} to ${file}.`]);
    });
}

export function restore(program: Program): void {
  program
    .command('restore')
    .description('put a backup into an empty dataDir')
    .argument('<file>')
    .addHelpText('after', examples('restore yard.tar.gz && yardmaster up'))
    .action(async (file) => {
      const backups = await import('../../../workers/backup.js');
      const config = await configOf(program);
      const manifest = await backups.restore(config, resolve(file));
      answer(program, { dataDir: config.dataDir, ...manifest }, () => [
        `Restored ${contentsOf(manifest)}, as of ${manifest.at}. Now: yardmaster up`,
        'Keys and tokens that were revoked after that time work again. Revoke them again.',
      ]);
    });
}
