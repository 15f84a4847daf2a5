import { AuditVerifier, type Verification } from '../core/audit/verify.js';
import { field, tryParseJson } from '../core/util/json.js';
import type { Ledger } from './database.js';
import { readAudit } from './tables/entries.js';
import { fingerprintsOfPolicies } from './tables/policies.js';

export async function verifyLedger(ledger: Ledger, key: string = ledger.signer.publicKey): Promise<Verification> {
  const verifier = new AuditVerifier(key);
  // Read first, so that each of them is in the audit by the time that is read.
  const policies = await fingerprintsOfPolicies(ledger);
  const newest = Math.max(0, ...policies.keys());
  for await (const line of readAudit(ledger)) {
    verifier.read(line, 'The ledger');
    if (line.kind !== 'entry' || line.subject !== 'policy') continue;
    const stored =
      policies.get(line.seq) ?? (line.seq > newest ? (await fingerprintsOfPolicies(ledger)).get(line.seq) : undefined);
    const said = tryParseJson(line.data);
    if (stored?.hash !== field(said, 'hash') || stored?.share !== field(said, 'share'))
      verifier.fault(`Policy version ${line.seq} has been edited or removed.`);
    policies.delete(line.seq);
  }
  for (const version of policies.keys()) verifier.fault(`Policy version ${version} is not in the audit.`);
  return verifier.finish();
}
