/** Takes the secrets out of a change before it is kept. The review then finds the marks that stand in their places. */
import { type Addition, markOf, secretsAddedBy } from '../secret-scan.js';
import type { Secrets } from '../secrets.js';
import { changedFiles, type Repository } from './diff.js';
import { BYTES, fieldsOf } from './git.js';

/** The tree as it is, or else one like it with a mark for each secret that it adds to `base`. `index` is a spare file. */
export async function withoutSecrets(
  repository: Repository,
  { base, tree, index }: { base: string; tree: string; index: string },
  known: Secrets,
): Promise<string> {
  const { files } = await changedFiles(repository, { base, commit: tree });
  const additions: Addition[][] = [];
  for (const file of files) additions.push((await secretsAddedBy(file, known)).filter(({ isMark }) => !isMark));
  if (additions.every((found) => found.length === 0)) return tree;

  // The same files in the same order, each as its modes and objects, and then its path.
  const fields = fieldsOf((await repository.run(['diff-tree', '-r', '-z', base, tree], BYTES)).stdout);
  let entries = '';
  for (const [position, found] of additions.entries()) {
    if (found.length === 0) continue;
    const [, mode, , blob = ''] = fields[2 * position]?.split(' ') ?? [];
    const stdin = redact((await repository.run(['cat-file', 'blob', blob], BYTES)).stdout, found);
    const { stdout } = await repository.run(['hash-object', '-w', '--no-filters', '--stdin'], { ...BYTES, stdin });
    entries += `${mode} ${stdout.trim()}\t${fields[2 * position + 1]}\0`;
  }
  const env = { GIT_INDEX_FILE: index };
  await repository.run(['read-tree', tree], { env });
  await repository.run(['update-index', '-z', '--index-info'], { ...BYTES, env, stdin: entries });
  return (await repository.run(['write-tree'], { env })).stdout.trim();
}

function redact(original: string, found: readonly Addition[]): string {
  return found.reduce((content, { kind, value }) => {
    const secret = Buffer.from(value).toString('latin1');
    // The scan sees the added lines alone, which need not stand together in the file.
    const pieces = original.includes(secret) ? [secret] : secret.split('\n').filter((line) => line.trim().length >= 8);
    if (pieces.length === 0 || !pieces.every((piece) => original.includes(piece))) return `${markOf(kind)}\n`;
    return pieces.reduce((text, piece) => text.replaceAll(piece, markOf(kind)), content);
  }, original);
}
