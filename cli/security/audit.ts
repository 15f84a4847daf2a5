import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { type AuditLine, AuditVerifier, type Verification } from '../../core/audit/verify.js';
import { InputError, messageOf } from '../../core/util/errors.js';
import { tryParseJson } from '../../core/util/json.js';

export async function exportAudit(lines: AsyncIterable<AuditLine>): Promise<void> {
  for await (const line of lines) {
    if (!process.stdout.write(`${JSON.stringify(line)}\n`)) await once(process.stdout, 'drain');
  }
}

export async function verifyFile(file: string, key: string | undefined): Promise<Verification> {
  const verifier = new AuditVerifier(key);
  try {
    let number = 0;
    for await (const line of (await open(file)).readLines()) {
      number += 1;
      if (line.trim() !== '') verifier.read(tryParseJson(line.trim()), `${file}:${number}`);
    }
  } catch (error) {
    throw new InputError('unreadable_file', `Cannot read ${file}: ${messageOf(error)}`);
  }
  return verifier.finish();
}
