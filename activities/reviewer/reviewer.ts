import pMap from 'p-map';
import type { Chunk, ConflictRequest, DiffRequest } from '../../core/protocol/lookup.js';
import { gateDigest, type GateIdentity } from '../../core/review/digest.js';
import type { Conflict, Finding, Review, Work } from '../../core/review/evidence.js';
import { type ChangedFile, idleTests, reviewChange, statOf } from '../../core/review/rules.js';
import type { Part } from '../../core/review/train.js';
import type { Json } from '../../core/util/json.js';
import { succeeds } from '../../core/util/errors.js';
import { listSome } from '../../core/util/text.js';
import type { Clone } from '../adapters/git/clone.js';
import { changedFiles, conflictsBetween, conflictsWithBranch, patchOf, spanSince } from '../adapters/git/diff.js';
import { scanChange, type SecretFile } from '../adapters/git/scan.js';
import type { UserGit } from '../adapters/git/user-git.js';
import { redactPatch } from '../adapters/secrets/secret-scan.js';
import { journalled } from '../host/journal.js';
import type { Machine } from '../host/machine.js';
import type { Subject } from '../tester/tester.js';

export interface CodeReviewer {
  /** `sentBack` is the commit of the round before, and `approved` the last work that a person approved. */
  review(
    subject: Subject & {
      gate: GateIdentity;
      sentBack: string | null;
      conflict: Conflict | null;
      approved: Work | null;
      testsFailWithoutChange?: boolean;
    },
  ): Promise<Review & { /** The user signs their commits, and this one is not signed yet. */ unsigned?: boolean }>;
  readDiff(request: DiffRequest): Promise<Chunk>;
  findConflicts(request: ConflictRequest): Promise<string[][]>;
  /** `standsOnOthers` if the work's base has commits that have yet to land. */
  findClash(subject: Subject & { rivals: Part[]; standsOnOthers: boolean }): Promise<Clash | null>;
}

/** With no rivals, the conflict is with the branch. */
export interface Clash {
  rivals: string[];
  paths: string[];
}

export interface JobReviewer {
  reviewJob(job: { result: Json; gate: GateIdentity; idempotent: boolean }): Promise<Review>;
}

const MAX_LISTED_FILES = 100;
const DIFF_CHUNK_LENGTH = 250_000;

export const jobReviewer: JobReviewer = {
  async reviewJob({ result, gate, idempotent }) {
    const message = 'The task is not idempotent, so a person looks at its result.';
    const findings: Finding[] = idempotent ? [] : [{ rule: 'not_idempotent', effect: 'person', message }];
    return { digest: gateDigest(gate, result), findings, files: [], stat: statOf([]) };
  },
};

export function createCodeReviewer(machine: Machine): CodeReviewer {
  return {
    review: ({ task, repo, work, gate, sentBack, conflict, approved, testsFailWithoutChange }) =>
      journalled(machine, async () => {
        const clone = machine.clone(repo);
        await clone.obtain(task, work);
        const { files, complete } = await changedFiles(clone, work);
        const scan = await scanChange(clone, work, await machine.knownSecrets());
        const findings = [...secretsIn(scan.files), ...doubtsIn(scan.doubtful), ...reviewChange(files, repo)];
        findings.push(...runByGit(await clone.user(), files));
        if (testsFailWithoutChange === false) findings.push(...idleTests(files));
        if (conflict) findings.push(await resolutionOf(clone, task, conflict, work));
        if (!complete || !scan.complete) {
          findings.push({
            rule: 'not_scanned',
            effect: 'person',
            message: 'Is too large for the review to read whole.',
          });
        }
        if (sentBack !== null && (await clone.sameTree(sentBack, work.commit).catch(() => false))) {
          findings.push({ rule: 'unchanged', effect: 'risk', message: 'Is the same as the work that was sent back.' });
        }
        const unsigned = await clone.commits.lacksSignature(work.commit);
        const review = { digest: gateDigest(gate, work.commit), findings, ...listingOf(files), unsigned };
        if (!approved || approved.commit === work.commit) return review;
        const since = await changedFiles(clone, await spanSince(clone, task, approved, work));
        return { ...review, sinceApproval: { approved, ...listingOf(since.files) } };
      }),

    /** The text passes through a workflow's history, so secrets are taken out of it. */
    async readDiff({ task, repo, work, since, offset, ...extent }) {
      checkIds([work, since ?? work]);
      const clone = machine.clone(repo);
      await clone.obtain(task, work);
      const span = since ? await spanSince(clone, task, since, work) : work;
      const { stdout, truncated } = await patchOf(clone, span, extent);
      const patch =
        (await machine.knownSecrets()).mask(stdout) + (truncated ? '\n[yardmaster: the diff is cut here]\n' : '');
      const limit = offset + DIFF_CHUNK_LENGTH;
      const lineEnd = patch.lastIndexOf('\n', limit) + 1;
      const end = limit >= patch.length ? patch.length : lineEnd > offset ? lineEnd : limit;
      return { text: await redactPatch(patch.slice(offset, end)), offset: end, more: end < patch.length };
    },

    findClash: ({ task, repo, work, rivals, standsOnOthers }) =>
      journalled(machine, async () => {
        const clone = machine.clone(repo);
        await clone.obtain(task, work);
        const found = new Map<string, string[]>();
        for (const rival of rivals) {
          // Its machine may be down.
          if (!(await succeeds(clone.obtain(rival.task, rival.work)))) continue;
          const paths = await conflictsBetween(clone, work, rival.work);
          if (paths.length > 0) found.set(rival.task, paths);
        }
        const tip = await clone.fetchBranch(repo.branch);
        const paths =
          found.size > 0 ? [...found.values()].flat() : await conflictsWithBranch(clone, work, tip, standsOnOthers);
        return paths.length > 0 ? { rivals: [...found.keys()], paths: [...new Set(paths)].slice(0, 200) } : null;
      }),

    async findConflicts({ repo, pairs }) {
      checkIds(pairs.flat().map(({ work }) => work));
      const clone = machine.clone(repo);
      for (const { task, work } of pairs.flat()) await clone.obtain(task, work);
      return pMap(pairs, ([one, other]) => conflictsBetween(clone, one.work, other.work), { concurrency: 1 });
    },
  };
}

/** Anyone can start a lookup, and git would take other text for an option. */
function checkIds(works: readonly Work[]): void {
  if (!works.every(({ commit, base }) => /^[0-9a-f]{40} [0-9a-f]{40}$/.test(`${commit} ${base}`)))
    throw new Error('That is not a commit id.');
}

function listingOf(files: readonly ChangedFile[]): Pick<Review, 'files' | 'stat'> {
  const listed = files
    .slice(0, MAX_LISTED_FILES)
    .map(({ path, status, added, removed }) => ({ path, status, added, removed }));
  return { files: listed, stat: statOf(files) };
}

function secretsIn(files: readonly SecretFile[]): Finding[] {
  const places = files.map(({ path, secrets, marks }) => {
    const kinds = new Set([...secrets, ...marks].map(({ kind }) => kind));
    return `${Buffer.from(path, 'latin1').toString()} (${[...kinds].join(', ')})`;
  });
  const message = `The change adds what looks like a secret: ${listSome(places)}. Take it out, or the REDACTED_SECRET mark that stands for it.`;
  return places.length > 0 ? [{ rule: 'secret', effect: 'rework', message }] : [];
}

function doubtsIn(paths: readonly string[]): Finding[] {
  const places = listSome(paths.map((path) => Buffer.from(path, 'latin1').toString()));
  const message = `May add a short secret: ${places}. The diff shows [secret] there, but the commit has the value, and so does a checkout.`;
  return paths.length > 0 ? [{ rule: 'short_secret', effect: 'person', message }] : [];
}

function runByGit(user: UserGit, files: readonly ChangedFile[]): Finding[] {
  const paths = files.map(({ path }) => path).filter((path) => user.runs(path));
  const message = `Changes what your own git runs, outside any sandbox: ${listSome(paths)}.`;
  return paths.length > 0 ? [{ rule: 'run_by_git', effect: 'person', message }] : [];
}

/** A conflict over a deleted or binary file has no markers, so an agent that passes over it drops one side unseen. */
async function resolutionOf(clone: Clone, task: string, conflict: Conflict, work: Work): Promise<Finding> {
  await clone.obtain(task, conflict.work);
  const touched = new Set(await clone.changedPaths(conflict.work.commit, work.commit));
  const untouched = conflict.paths.filter((path) => !touched.has(path));
  return untouched.length > 0
    ? {
        rule: 'conflict_untouched',
        effect: 'person',
        message: `Leaves one side of a conflict as it is, in: ${listSome(untouched)}.`,
      }
    : { rule: 'conflict_resolved', effect: 'risk', message: `Resolves a conflict in: ${listSome(conflict.paths)}.` };
}
