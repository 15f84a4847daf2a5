/** `deliver: pr`: the Implementer opens a pull request, and follows it to its end. */
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { branchOf } from '../../../core/protocol/names.js';
import { subjectOf } from '../../../core/review/commit-message.js';
import { sha256 } from '../../../core/review/digest.js';
import type { NamedRepo } from '../../../core/task/plan.js';
import type { PullRequest } from '../../../core/task/view.js';
import { formatMark, markIn } from '../../../core/tickets/comments.js';
import { toMs } from '../../../core/util/duration.js';
import { YardError } from '../../../core/util/errors.js';
import { failedChecksOf, type Request, requestsOn } from '../../adapters/forges/feedback.js';
import type { Forge, Pull } from '../../adapters/forges/forge.js';
import { openForge } from '../../adapters/forges/index.js';
import { type Clone, WorkElsewhere } from '../../adapters/git/clone.js';
import { redactSecrets } from '../../adapters/secrets/secret-scan.js';
import { Secrets } from '../../adapters/secrets/secrets.js';
import { RateLimited, Refused } from '../../adapters/services/service.js';
import { journalled } from '../../host/journal.js';
import type { Machine } from '../../host/machine.js';
import { notYet } from '../../support/polling.js';
import { doubtToken } from '../../tester/fitness.js';
import { type DeliveryResult, fitOnto, type Landed, landedBefore } from './landing.js';
import { PullBranch, type Round, type Taken } from './pull-branch.js';

export interface PullRequestDraft extends Round {
  body: string;
  /** Stands in the body, and tells this task's pull request from one that an earlier task of the same id left. */
  mark: string;
  /** The agent's account of this round. */
  summary?: string | null;
}

export type PullRequestEnd = (
  | DeliveryResult
  | { kind: 'closed' }
  /** While the task was at work on another round, which it therefore does not have. */
  | { kind: 'merged-earlier' }
  | { kind: 'changes-requested'; reviews: Request[] }
) & { taken?: Taken };

export interface PullRequests {
  /** Safe to repeat: a task has one branch and one pull request, and each is looked for before it is made. */
  openPullRequest(
    draft: PullRequestDraft,
  ): Promise<{ kind: 'open'; pullRequest: PullRequest; replaced: string | null; machine?: string } | PullRequestEnd>;
  /** `replaced` is the head before the last push, which a forge may go on reporting for a moment. */
  watchPullRequest(watch: PullRequestDraft & { known: PullRequest; replaced: string | null }): Promise<PullRequestEnd>;
  /** Returns once it is merged, or with `orClosed`, no longer open. Nothing else on it is looked at. */
  awaitPullRequest(request: { repo: NamedRepo; number: number; orClosed: boolean }): Promise<void>;
  /** For a task that ends without it. Returns where it is if it has been merged after all. An older history has only the head. */
  leavePullRequest(request: { repo: NamedRepo; number: number; closes: boolean }): Promise<Landed | string | null>;
}

/** A pull request that was given up is looked at less and less often, down to this many times `poll`. */
const SLOWEST = 120;

export function createPullRequests(machine: Machine): PullRequests {
  const withForge = <T>(
    repo: NamedRepo,
    work: (forge: Forge, clone: Clone, signal: AbortSignal) => Promise<T>,
  ): Promise<T | DeliveryResult> =>
    journalled(machine, async (signal) => {
      const clone = machine.clone(repo);
      try {
        const forge = await openForge(clone.settings, new Secrets(machine.config.secrets.vault), signal, repo.remote);
        return await work(forge, clone, signal);
      } catch (error) {
        if (error instanceof RateLimited) throw notYet(error.message, error.waitMs);
        if (!(error instanceof Refused)) throw error;
        await doubtToken(machine, repo.name, error);
        return { kind: 'stuck', problem: { code: error.code, message: error.message } };
      }
    });
  const pollMs = ({ name }: NamedRepo): number => toMs(machine.clone(name).settings.forge.poll);
  /** Every look is a retry, so the policy's own backoff has long reached its maximum. */
  const lookingAgain = <T>(delayMs: number, look: Promise<T>): Promise<T> =>
    look.catch((error: unknown) => {
      throw error instanceof YardError && !(error instanceof WorkElsewhere) ? notYet(error.message, delayMs) : error;
    });

  return {
    openPullRequest: (draft) =>
      withForge(draft.repo, async (forge, clone, signal) => {
        const { task, repo, work, mark, known } = draft;
        await clone.obtain(task, work, 'delivery');
        const branch = branchOf(task);
        const pulls = known?.number ? [await forge.pull(known.number)] : await forge.pullsFrom(branch);
        const existing = pulls.find(({ number, body }) => number === known?.number || body.includes(mark));
        if (existing && existing.state !== 'open') {
          const end = await endOf(existing, clone);
          const isCurrent =
            !known ||
            known.work.commit === work.commit ||
            ((await clone.has(existing.head)) && (await clone.commits.landedAs(work.commit, existing.head)));
          return end.kind === 'delivered' && !isCurrent ? ({ kind: 'merged-earlier' } as const) : end;
        }

        const twice =
          (known ?? existing) ? undefined : await landedBefore(clone, draft, await clone.fetchBranch(repo.branch));
        if (twice) return twice;
        const merged = pulls.flatMap(({ state, head }) => (state === 'merged' ? head : []));
        const isOpen = existing !== undefined && existing.number === known?.number;
        const pushed = await new PullBranch(machine, draft, signal).push({ isOpen, merged });
        if (pushed.kind !== 'pushed') return pushed;
        const secrets = Secrets.of(machine.config);
        const text = {
          base: repo.branch,
          body: withOwnPart(existing?.body, secrets.mask(`<!-- ${mark} -->\n${draft.body}`)),
        };
        // A squash takes it for its subject.
        const subjects = ['rev-list', '--reverse', '--no-commit-header', '--format=%s', work.commit, `^${work.base}`];
        const { number, url } = existing
          ? await forge.update(existing.number, text)
          : await forge.open({ ...text, head: branch, title: subjectOf(await clone.read(subjects)) });
        if (isOpen && (known.work.commit !== work.commit || known.answered.length > 0)) {
          const isNew = await clone.commits.landedAs(work.commit, pushed.head);
          await reply(forge, { ...draft, known, summary: secrets.mask(draft.summary ?? '') }, isNew);
        }
        const pullRequest = { number, url, head: pushed.head, work, answered: known?.answered ?? [] };
        return { kind: 'open', pullRequest, replaced: pushed.replaced, machine: machine.membership.name } as const;
      }),

    watchPullRequest: (watch) =>
      lookingAgain(
        pollMs(watch.repo),
        withForge(watch.repo, async (forge, clone, signal): Promise<PullRequestEnd> => {
          const { task, repo, work, known, replaced } = watch;
          const pull = await forge.pull(known.number);
          if (pull.state !== 'open') return endOf(pull, clone);
          const branch = new PullBranch(machine, watch, signal);
          const reviews = await requestsOn(forge, pull, known.answered);
          if (reviews.length > 0) return { kind: 'changes-requested', reviews, taken: await branch.takeIn() };
          if (pull.head === replaced) throw new YardError('not_yet', 'The forge does not show the last push yet.');

          const clean = async (message: string): Promise<string> =>
            redactSecrets((await machine.knownSecrets()).mask(message));
          const messages = await failedChecksOf(forge, pull, work.base, clean);
          const findings = messages.map((message) => ({ rule: 'ci_failed', effect: 'rework' as const, message }));
          if (findings.length > 0) {
            const taken = await branch.takeIn();
            return { kind: 'outdated', findings, work: taken?.work ?? work, conflicts: [], taken };
          }
          if (pull.mayConflict && (await branch.conflicts())) {
            const taken = await branch.takeIn();
            await clone.obtain(task, work, 'delivery');
            const onto = { base: await clone.fetchBranch(repo.branch), squashed: watch.stacked };
            const fit = await fitOnto(machine, { ...watch, work: taken?.work ?? work }, onto, signal);
            if (fit.kind !== 'fits') return { ...fit, taken };
          }
          throw new YardError('not_yet', 'The pull request is still open.');
        }),
      ),

    async awaitPullRequest({ repo, number, orClosed }) {
      const delayMs = pollMs(repo) * (orClosed ? 1 : Math.min(Context.current().info.attempt, SLOWEST));
      const look = withForge(repo, async (forge, clone) => {
        const pull = await forge.pull(number);
        return pull.state === 'open' ? undefined : endOf(pull, clone);
      });
      const end = await lookingAgain(delayMs, look);
      if (end?.kind === 'delivered' || (orClosed && end?.kind === 'closed')) return;
      throw notYet(end?.kind === 'stuck' ? end.problem.message : 'The pull request has not been merged.', delayMs);
    },

    async leavePullRequest({ repo, number, closes }) {
      const end = await withForge(repo, async (forge, clone) => {
        const pull = await forge.pull(number);
        if (pull.state !== 'open') return endOf(pull, clone);
        if (closes) await forge.close(number);
        return undefined;
      });
      if (end?.kind === 'stuck') throw ApplicationFailure.nonRetryable(end.problem.message);
      return end?.kind === 'delivered' ? { branch: end.branch, head: end.head } : null;
    },
  };
}

const END = '<!-- yardmaster end -->';

/** What people have written above or below Yardmaster's part of a description stays. */
function withOwnPart(earlier = '', own: string): string {
  const [start, end] = [earlier.indexOf('<!-- yardmaster '), earlier.lastIndexOf(END)];
  const [above, below] =
    start < 0
      ? [earlier && `${earlier}\n\n`, '']
      : [earlier.slice(0, start), end < 0 ? '' : earlier.slice(end + END.length)];
  return `${above}${own}\n\n${END}${below}`;
}

/** Tells the reviewers, once, what a round has done. `commit` is missing if it has changed nothing. */
async function reply(
  forge: Forge,
  { task, work, known, summary }: PullRequestDraft & { known: PullRequest },
  commit: string | undefined,
): Promise<void> {
  const mark = { kind: 'reply', task, version: sha256([work.commit, known.answered]).slice(0, 12) } as const;
  const marks = (await forge.discussion(known.number)).remarks.flatMap(({ text }) => markIn(text) ?? []);
  if (marks.map(formatMark).includes(formatMark(mark))) return;
  const done = commit ? `Reworked in ${commit}.` : 'The agent has changed nothing.';
  await forge.comment(known.number, { text: summary ? `${done} In its words:` : done, quote: summary ?? '', mark });
}

/** A merge counts once git shows it on the pull request's base, which a person may have changed. Until then this throws, and the activity is retried. */
async function endOf({ state, merge, number, base: { branch } }: Pull, clone: Clone): Promise<PullRequestEnd> {
  if (state !== 'merged') return { kind: 'closed' };
  const head = await clone.fetchBranch(branch);
  if (merge && (await clone.has(merge)) && (await clone.isAncestor(merge, head)))
    return { kind: 'delivered', branch, head };
  throw new YardError(
    'not_on_branch',
    `The forge says that pull request ${number} is merged, but ${branch} does not hold ${merge}.`,
  );
}
