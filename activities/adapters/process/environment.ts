import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const ALLOWED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

/** The part of the worker's environment that agents and checks see. All else has to be named under `env`. */
export function baseEnvironment(also: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      value !== undefined && (ALLOWED.test(name) || also.includes(name)) ? [[name, value]] : [],
    ),
  );
}

/** Where a program is, given its path or its name on PATH. */
export function findProgram(program: string, path = process.env.PATH ?? ''): string | undefined {
  const folders = path.split(delimiter).filter(Boolean);
  return (program.includes('/') ? [program] : folders.map((folder) => join(folder, program))).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
