/** Work goes to a person and comes back as git bundles, which need no access to the remote. */
import { randomUUID } from 'node:crypto';
import { readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { BundleRequest, Chunk } from '../../core/protocol/lookup.js';
import type { Amendment } from '../../core/review/decision.js';
import type { Work } from '../../core/review/evidence.js';
import { messageOf, type Problem, succeeds, YardError } from '../../core/util/errors.js';
import { listSome } from '../../core/util/text.js';
import type { Clone } from '../adapters/git/clone.js';
import { readable } from '../adapters/git/git.js';
import { branchRef } from '../adapters/git/history.js';
import { scanChange } from '../adapters/git/scan.js';
import { redactSecrets } from '../adapters/secrets/secret-scan.js';
import { journalled } from '../host/journal.js';
import type { Machine } from '../host/machine.js';
import type { Subject } from '../tester/tester.js';

export interface Takeover {
  /** A piece of a bundle of the work, in base64. */
  readBundle(request: BundleRequest): Promise<Chunk>;
  /** The person's commits as the task's work, or why they cannot be that. */
  takeAmendment(subject: Subject & Amendment): Promise<Work | Problem>;
}

const MAX_BUNDLE_BYTES = 32 * 2 ** 20;
const PIECE_BYTES = 2 ** 19;
const MAX_COMMITS = 100;

export function createTakeover(machine: Machine): Takeover {
  return {
    async readBundle({ task, repo, work, whole, offset }) {
      if (!/^[0-9a-f]{40}$/.test(work.commit)) throw new Error('That is not a commit id.');
      const clone = machine.clone(repo);
      await clone.obtain(task, work);
      const file = join(clone.dir, `tmp_bundle-${work.commit}${whole ? '-whole' : ''}`);
      if (offset === 0 || !(await succeeds(stat(file)))) await writeBundle(clone, task, work, whole, file);
      const bytes = await readFile(file);
      const more = offset + PIECE_BYTES < bytes.length;
      if (!more || bytes.length > MAX_BUNDLE_BYTES) await rm(file, { force: true });
      if (bytes.length > MAX_BUNDLE_BYTES)
        throw new YardError(
          'bundle_too_large',
          `It is over 32 MB, which is the limit. ${whole ? 'Run checkout in a clone of the repository.' : ''}`,
        );
      return { text: bytes.toString('base64', offset, offset + PIECE_BYTES), offset: offset + PIECE_BYTES, more };
    },

    takeAmendment: ({ task, repo, work, commit, bundle }) =>
      journalled(machine, async () => {
        const refuse = (message: string): Problem => ({ code: 'amend_refused', message });
        const clone = machine.clone(repo);
        await clone.obtain(task, work);
        const tip = await clone.fetchBranch(repo.branch);
        const file = join(clone.dir, `tmp_bundle-${randomUUID()}`);
        await writeFile(file, bundle, 'base64');
        const fault = await clone.run(['bundle', 'unbundle', file]).then(() => undefined, messageOf);
        await rm(file);
        if (
          fault ??
          !(await succeeds(clone.run(['rev-list', '--objects', '--quiet', `${commit}^{commit}`, `^${work.base}`])))
        )
          return refuse(`The bundle does not hold commit ${commit} whole. ${fault ?? ''}`);
        if (!(await clone.isAncestor(work.base, commit)))
          return refuse("The commits do not build on the task's work or its base.");

        // The person may have rebased it onto the branch as it is now.
        const fork = await clone.read(['merge-base', commit, tip], { allow: [1] });
        const base = fork !== '' && (await clone.isAncestor(work.base, fork)) ? fork : work.base;
        const lines = (await clone.read(['rev-list', '--parents', commit, `^${base}`])).split('\n').filter(Boolean);
        if (lines.length === 0 || lines.length > MAX_COMMITS || lines.some((line) => line.split(' ').length !== 2))
          return refuse(`It takes 1 to ${MAX_COMMITS} commits, and no merge among them. Rebase them, and amend again.`);
        const known = await machine.knownSecrets();
        const earlier = (await clone.read(['log', '--format=%B', work.commit, `^${work.base}`])).split('\n');
        const whole = await scanChange(clone, { base, commit }, known);
        // Each one, as all of them land, and a later commit does not take a secret out of an earlier.
        for (const [id = '', parent = ''] of lines.map((line) => line.split(' '))) {
          const { files, doubtful } = await scanChange(clone, { base: parent, commit: id }, known);
          const paths = files.filter(({ secrets }) => secrets.length > 0).map(({ path }) => readable(path));
          if (paths.length > 0)
            return refuse(`Commit ${id.slice(0, 10)} adds what looks like a secret, in ${listSome(paths)}.`);
          // The review sees only what is left in the end.
          const hidden = doubtful.filter((path) => !whole.doubtful.includes(path)).map(readable);
          if (hidden.length > 0) {
            const cure = 'A later commit takes it out, but all of them would land. Squash them, and amend again';
            return refuse(`Commit ${id.slice(0, 10)} adds a short secret, in ${listSome(hidden)}. ${cure}.`);
          }
          const text = await clone.read(['log', '-1', '--format=%an %ae %cn %ce%n%B', id]);
          if ((await redactSecrets(known.mask(text))) !== text)
            return refuse(`Commit ${id.slice(0, 10)} has what looks like a secret in its message or its author.`);
          // Delivered work is found by these.
          if (text.split('\n').some((line) => /^\s*Yardmaster-\w+\s*:/i.test(line) && !earlier.includes(line)))
            return refuse(`Commit ${id.slice(0, 10)} has a Yardmaster- trailer of its own. Take that out.`);
        }
        const amended = await clone.keepAs('amended', task, { commit, base });
        await clone.share(task, amended);
        return amended;
      }),
  };
}

/** Unless it is to be `whole`, it has only what the branch lacks. One thread, so that it comes out the same each time. */
async function writeBundle(clone: Clone, task: string, work: Work, whole: boolean, file: string): Promise<void> {
  const ref = clone.refOf(task, `bundled-${work.commit.slice(0, 12)}`);
  const fork = await clone.read(['merge-base', `${work.commit}^`, branchRef(clone.settings.branch)], {
    allow: [1, 128],
  });
  await clone.run(['update-ref', ref, work.commit]);
  await clone.run(['bundle', 'create', '--quiet', file, ref, ...(whole || !fork ? [] : [`^${fork}`])], {
    config: { 'pack.threads': '1' },
  });
  await clone.run(['update-ref', '-d', ref]);
}
