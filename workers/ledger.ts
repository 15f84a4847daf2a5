import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { policyFileOf, sourceOf } from '../client/config/policy-file.js';
import { Cipher } from '../client/connection/cipher.js';
import { createKeyFile, readSetting, signerOf } from '../client/connection/keys.js';
import { currentUser } from '../client/connection/session.js';
import { WHOLE } from '../core/audit/verify.js';
import { standingLines, standingOf } from '../core/change/policy-standing.js';
import type { Config } from '../core/schemas/config.js';
import type { Signer } from '../core/security/signing.js';
import { unenforceable } from '../core/task/pricing.js';
import { isoTime } from '../core/util/duration.js';
import { InputError, NotFoundError, YardError } from '../core/util/errors.js';
import { type Ledger, openLedger, retryWhileBusy } from '../ledger/database.js';
import { readHeads } from '../ledger/tables/entries.js';
import { addPolicy, currentPolicy, readAllPolicies, recordRemotes } from '../ledger/tables/policies.js';

export const ledgerFile = ({ dataDir }: Pick<Config, 'dataDir'>): string => join(dataDir, 'ledger.db');
export const ledgerKeyFile = ({ dataDir }: Pick<Config, 'dataDir'>): string => join(dataDir, 'ledger.key');

/** Undefined on a machine that does not have the key. */
export function ledgerSigner(config: Config): Signer | undefined {
  // A machine that has joined another may still have the ledger of a pool that it once ran.
  if (config.server.ssh !== undefined) return undefined;
  const { key = existsSync(ledgerKeyFile(config)) ? `file:${ledgerKeyFile(config)}` : undefined } = config.ledger;
  return key === undefined ? undefined : signerOf(readSetting(key, 'ledger.key'), 'ledger.key');
}

export function hasLedger(config: Config): boolean {
  return ledgerSigner(config) !== undefined && (config.ledger.url !== undefined || existsSync(ledgerFile(config)));
}

export function noLedger({ dataDir }: Config): NotFoundError {
  return new NotFoundError(
    'no_ledger',
    `There is no ledger, or no key for it, in ${dataDir}. Run this where the control worker runs.`,
  );
}

/** A control worker and `restore` make what is missing. Any other command needs the ledger to be there. */
export async function ledgerOf(config: Config, { create = false, waitsForLock = true } = {}): Promise<Ledger> {
  const {
    pool,
    ledger: { url, key },
    server: { sync },
  } = config;
  if (create && key === undefined) createKeyFile(ledgerKeyFile(config));
  const signer = ledgerSigner(config);
  if (!signer || !(create || hasLedger(config))) throw noLedger(config);
  const location =
    url === undefined ? { file: ledgerFile(config), sync, waitsForLock } : { url: readSetting(url, 'ledger.url') };
  return openLedger(location, { pool, signer, sealer: new Cipher(config.encryption) });
}

export async function withLedger<T>(config: Config, work: (ledger: Ledger) => Promise<T>): Promise<T> {
  const ledger = await ledgerOf(config);
  return work(ledger).finally(() => ledger.db.destroy());
}

/** The first start seeds version 1 of the policy. Later ones only report how the file differs from it. */
export async function prepareLedger(config: Config, say: (message: string) => void): Promise<Ledger> {
  const ledger = await ledgerOf(config, { create: true, waitsForLock: false });
  const [head] = await readHeads(ledger, [WHOLE]);
  if (head && head.signature.key !== ledger.signer.publicKey) {
    const fix = 'All control workers of a pool need the same one: copy ledger.key from the first, or set ledger.key.';
    throw new YardError(
      'wrong_ledger_key',
      `The ledger is signed by ${head.signature.key}, and this worker has another key. ${fix}`,
    );
  }
  const seed = {
    version: 1,
    policy: config.policy,
    at: isoTime(Date.now()),
    author: currentUser(),
    reason: 'The first start.',
    share: 100,
    change: '',
    source: sourceOf(config),
  };
  const unpriced = head ? undefined : unenforceable(config.policy, config.agents);
  if (unpriced) throw new InputError(unpriced.code, `${config.file}: ${unpriced.message}`);
  if (!head) await retryWhileBusy(() => addPolicy(ledger, seed));
  await retryWhileBusy(() => recordRemotes(ledger, config.policy, currentUser()));
  const { version, policy } = await currentPolicy(ledger);
  const file = policyFileOf(config, [currentUser()]);
  const drift = standingLines(await standingOf(file, policy, () => readAllPolicies(ledger)));
  if (drift.length > 0) say([...drift, `Policy version ${version} stays in force.`].join('\n'));
  return ledger;
}
