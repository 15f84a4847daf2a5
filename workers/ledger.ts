import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Cipher } from '../client/cipher.js';
import { createKeyFile, readSetting, signerOf } from '../client/keys.js';
import { NotFoundError } from '../core/errors.js';
import type { Config } from '../core/schemas/config.js';
import type { Signer } from '../core/signing.js';
import { type Ledger, openLedger } from '../ledger/database.js';

export const ledgerFile = ({ dataDir }: Pick<Config, 'dataDir'>): string => join(dataDir, 'ledger.db');
export const ledgerKeyFile = ({ dataDir }: Pick<Config, 'dataDir'>): string => join(dataDir, 'ledger.key');

/** Undefined on a machine that does not have the key. */
export function ledgerSigner(config: Config): Signer | undefined {
  const { key = existsSync(ledgerKeyFile(config)) ? `file:${ledgerKeyFile(config)}` : undefined } = config.ledger;
  return key === undefined ? undefined : signerOf(readSetting(key, 'ledger.key'), 'ledger.key');
}

/** A control worker and `restore` make what is missing. Any other command needs the ledger to be there. */
export async function ledgerOf(config: Config, { create = false, patient = true } = {}): Promise<Ledger> {
  const {
    pool,
    ledger: { url, key },
    server: { sync },
  } = config;
  if (create && key === undefined) createKeyFile(ledgerKeyFile(config));
  const signer = ledgerSigner(config);
  if (!signer || !(create || url !== undefined || existsSync(ledgerFile(config)))) {
    throw new NotFoundError(
      'no_ledger',
      `There is no ledger, or no key for it, in ${config.dataDir}. Run this where the control worker runs.`,
    );
  }
  const location =
    url === undefined ? { file: ledgerFile(config), sync, patient } : { url: readSetting(url, 'ledger.url') };
  return openLedger(location, { pool, signer, sealer: new Cipher(config.encryption) });
}

export async function withLedger<T>(config: Config, work: (ledger: Ledger) => Promise<T>): Promise<T> {
  const ledger = await ledgerOf(config);
  return work(ledger).finally(() => ledger.db.destroy());
}
