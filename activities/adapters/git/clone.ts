import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import PQueue from 'p-queue';
import { safeName } from '../../../core/protocol/names.js';
import type { Work } from '../../../core/review/evidence.js';
import type { RepoSettings } from '../../../core/schemas/config.js';
import { succeeds, YardError } from '../../../core/util/errors.js';
import { Secrets } from '../secrets/secrets.js';
import { Commits } from './commits.js';
import { createBare, emptyPush, FETCH, fieldsOf, git, type GitOptions, type GitResult, localPathOf } from './git.js';
import { branchRef, History, TAGS, TRUNKS } from './history.js';
import { Lfs } from './lfs.js';
import { type Merge, mergeCommits } from './merge.js';
import { findCheckout, type UserCheckout, UserGit } from './user-git.js';

const REMOTE = { stallMs: 60_000 };

/** The pool's other machines, and the condition on which work may go to the remote for them. */
export interface Sharing {
  hasPeer(): Promise<boolean>;
  /** Asks them to share a task's work. Returns whether one answered. */
  request(task: string, approved?: string): Promise<boolean>;
  whoHas(commit: string): Promise<{ site: string; name: string } | undefined>;
  passesScan(commit: string): Promise<boolean>;
}

/** The machine at `site` has the commit, and has not shared it. */
export class WorkElsewhere extends YardError {
  constructor(
    commit: string,
    readonly site: string,
    name: string,
  ) {
    const why = 'It has not passed the scan for secrets, or the remote has refused it';
    super('work_elsewhere', `Commit ${commit} is only on machine ${name}. ${why}.`);
  }
}

export interface CloneOptions {
  /** A folder that may lie in the user's own checkout of the repository. */
  near?: string;
  sharing?: Sharing;
  /** By default it is beside the clone. */
  historyDir?: string;
}

/**
 * Yardmaster's private bare clone of one repository. It has no remote configured, so nothing can push from it by
 * accident.
 */
export class Clone {
  readonly history: History;
  readonly commits = new Commits(this);
  readonly lfs: Lfs;
  /** The user's keys, as of the last look at their settings. */
  keyFiles: string[] = [];
  /** The remote has refused a merge commit, and then taken the same change as a plain one. */
  refusesMerges = false;
  private readonly near: string | undefined;
  private readonly sharing: Sharing | undefined;
  private checkout: UserCheckout | undefined;
  private readonly fetches = new PQueue({ concurrency: 1 });

  constructor(
    readonly dir: string,
    private readonly pool: string,
    readonly settings: RepoSettings,
    { near, sharing, historyDir }: CloneOptions = {},
  ) {
    this.near = near;
    this.sharing = sharing;
    this.history = new History(dir, historyDir);
    this.lfs = new Lfs(this, branchRef(settings.branch));
  }

  get url(): string {
    return new Secrets().resolve(this.settings.url);
  }

  get shares(): boolean {
    return this.settings.shareWork ?? !isAbsolute(this.url);
  }

  async run(args: readonly string[], options?: Partial<GitOptions>): Promise<GitResult> {
    await createBare(this.dir);
    return git([`--git-dir=${this.dir}`, ...args], { cwd: this.dir, ...options });
  }

  async read(args: readonly string[], options?: Partial<GitOptions>): Promise<string> {
    return (await this.run(args, options)).stdout.trim();
  }

  /** The user's git settings as they are now. */
  async user(): Promise<UserGit> {
    await createBare(this.dir);
    // A checkout may come later, as when its disk was not mounted.
    this.checkout =
      this.checkout && existsSync(this.checkout.gitDir) ? this.checkout : await findCheckout(this.url, this.near);
    const user = await UserGit.read(this.checkout, this.dir, this.url);
    await this.linkAttributes();
    this.keyFiles = user.keyFiles;
    return user;
  }

  /** Some filters, such as nbstripout, put their attributes into the checkout's own file and not into a commit. */
  private async linkAttributes(): Promise<void> {
    const [link, file] = [
      join(this.dir, 'info/attributes'),
      this.checkout && join(this.checkout.gitDir, 'info/attributes'),
    ];
    if ((await readlink(link).catch(() => undefined)) === file) return;
    if (!file) return rm(link, { force: true });
    await mkdir(dirname(link), { recursive: true });
    // Other attempts may be doing the same, or reading it, so it is never missing.
    const draft = `${link}-${randomUUID()}`;
    await symlink(file, draft);
    await rename(draft, link);
  }

  /** The commit at which a branch of the remote stands now. With the repository's own branch come the tags. */
  async fetchBranch(branch: string): Promise<string> {
    const isOwn = branch === this.settings.branch;
    const branches = [branch, ...(isOwn ? await this.trunksBeside(branch) : [])];
    const refspecs = branches.map((name) => `+refs/heads/${name}:${branchRef(name)}`);
    const fetch = (): Promise<void> => this.fetch([...refspecs, ...(isOwn ? [`+${TAGS}/*:${TAGS}/*`] : [])]);
    // A second try, because another worker with this data folder may have held the ref's lock.
    await fetch().catch(() => this.fetchPromised().then(fetch));
    return this.read(['rev-parse', branchRef(branch)]);
  }

  /** Checks may compare with `origin/main` whichever branch the work is for. */
  private async trunksBeside(branch: string): Promise<string[]> {
    if (TRUNKS.includes(branch)) return [];
    const refs = await this.remoteRefs(...TRUNKS.map((name) => `refs/heads/${name}`));
    return TRUNKS.filter((name) => refs.has(`refs/heads/${name}`));
  }

  /** A partial clone cannot give the objects that it lacks, so they come from where it would get them. */
  private async fetchPromised(): Promise<void> {
    const promisor = localPathOf(this.url) && (await this.user()).promisor;
    if (promisor) await this.fetch(['+refs/heads/*:refs/promised/*', `+${TAGS}/*:refs/promised-tags/*`], promisor);
  }

  /** The commit of `work` if there is any, and otherwise the branch's tip. */
  async startingPoint(task: string, work: Work | null, branch: string): Promise<string> {
    if (!work) return this.fetchBranch(branch);
    await this.obtain(task, work);
    return work.commit;
  }

  /** Under a refspec with a `*`, what the remote no longer has is removed. */
  async fetch(refspecs: readonly string[], url = this.url, env?: NodeJS.ProcessEnv): Promise<void> {
    const args = [...FETCH, '--progress', '--prune', '--', url, ...refspecs];
    await this.fetches.add(() => this.run(args, { ...REMOTE, env }));
  }

  /** The remote's refs under a name, with their commits. */
  async remoteRefs(...patterns: string[]): Promise<Map<string, string>> {
    const lines = (await this.read(['ls-remote', '--refs', this.url, ...patterns], REMOTE)).split('\n').filter(Boolean);
    return new Map(lines.map((line) => [line.slice(line.indexOf('\t') + 1), line.slice(0, line.indexOf('\t'))]));
  }

  refOf(task: string, key: string): string {
    return `refs/yardmaster/${this.pool}/${safeName(task)}/${key}`;
  }

  /** Puts work under its attempt's own ref, which no other attempt writes. */
  async keep(task: string, work: Work): Promise<Work> {
    await this.run(['update-ref', this.refOf(task, work.key), work.commit]);
    return work;
  }

  /** Keeps work that no attempt made, under a key that says how it came about. */
  keepAs(how: string, task: string, { commit, base }: Pick<Work, 'commit' | 'base'>): Promise<Work> {
    return this.keep(task, { commit, base, key: `${how}-${commit.slice(0, 12)}` });
  }

  /** Lets another machine reach the work, if one serves this repository. Returns whether the remote has it. */
  async share(task: string, work: Work): Promise<boolean> {
    return (await this.hasPeer()) && this.publish(task, work);
  }

  async tryPush(): Promise<void> {
    await this.run(emptyPush(this.url), REMOTE);
  }

  async hasPeer(): Promise<boolean> {
    return this.shares && (await this.sharing?.hasPeer()) === true;
  }

  /** Shares all that is saved of a task, for a machine that has asked for it. */
  async offer(task: string, approved?: string): Promise<void> {
    for (const work of await this.workAt(this.refOf(task, '*')))
      await this.publish(task, work, work.commit === approved);
  }

  /** If the remote will not have it, this machine still does. */
  private async publish(task: string, work: Work, isApproved = false): Promise<boolean> {
    if (!isApproved && !(await this.sharing?.passesScan(work.commit))) return false;
    const args = ['push', '--progress', '--force', this.url, `${work.commit}:${this.refOf(task, work.key)}`];
    const push = (): Promise<boolean> =>
      succeeds(this.lfs.upload(work.base, work.commit).then(() => this.run(args, REMOTE)));
    return (await push()) || push();
  }

  private async workAt(pattern: string): Promise<Work[]> {
    const lines = await this.read(['for-each-ref', '--format=%(refname:lstrip=-1) %(objectname) %(parent)', pattern]);
    return lines.split('\n').flatMap((line) => {
      const [key, commit, base] = line.split(' ');
      return key && commit && base ? [{ commit, base, key }] : [];
    });
  }

  /** The last checkpoint of an attempt, made here or on another machine. */
  async findWork(task: string, key: string): Promise<Work | undefined> {
    const ref = this.refOf(task, key);
    const isOnRemote = async (): Promise<boolean> => (await this.remoteRefs(ref)).has(ref);
    if (this.shares && (await this.workAt(ref)).length === 0) {
      // Work that was done while its machine was the only one has not been shared.
      if ((await isOnRemote()) || ((await this.sharing?.request(task)) && (await isOnRemote())))
        await this.fetch([`+${ref}:${ref}`]);
    }
    return (await this.workAt(ref))[0];
  }

  /** A task's newest saved edits, if there are any. The checkpoints of lost attempts are newer than `work`. */
  async latestWork(
    task: string,
    { work, unfinished }: { work: Work | null; unfinished: string[] },
  ): Promise<Work | undefined> {
    let found: Work | undefined;
    for (const key of unfinished) found ??= await this.findWork(task, key);
    found ??= work ?? undefined;
    if (found) await this.obtain(task, found);
    return found && !(await this.isEmpty(found)) ? found : undefined;
  }

  /** Makes sure that this clone has the commit. Work that is being delivered is no longer held back by the scan. */
  async obtain(task: string, { commit, key }: Work, purpose?: 'delivery'): Promise<void> {
    if (await this.has(commit)) return;
    // By id, which also finds work that has been delivered and has lost its ref.
    const fetch = (): Promise<unknown> =>
      this.fetch([`+${commit}:${this.refOf(task, key)}`]).catch(() => this.findWork(task, key));
    await fetch();
    // The remote may have only an earlier checkpoint.
    if (!(await this.has(commit)) && this.shares && (await this.sharing?.request(task, purpose && commit)))
      await fetch();
    if (!(await this.has(commit))) {
      const holder = await this.sharing?.whoHas(commit);
      if (holder) throw new WorkElsewhere(commit, holder.site, holder.name);
      throw new YardError(
        'work_missing',
        `Commit ${commit} is neither on this machine nor on the remote. The machine that made it may be down, or shareWork is off.`,
      );
    }
    // Another machine made it, and may know more of the branch and the tags than this one.
    await this.fetchBranch(this.settings.branch);
  }

  async has(commit: string): Promise<boolean> {
    return /^[0-9a-f]+$/.test(commit) && (await this.run(['cat-file', '-e', commit], { allow: [1] })).code === 0;
  }

  async isEmpty({ commit, base }: Work): Promise<boolean> {
    return this.sameTree(commit, base);
  }

  async sameTree(a: string, b: string): Promise<boolean> {
    const [first, second] = (await this.read(['rev-parse', `${a}^{tree}`, `${b}^{tree}`])).split('\n');
    return first === second;
  }

  async isAncestor(ancestor: string, of: string): Promise<boolean> {
    return (await this.run(['merge-base', '--is-ancestor', ancestor, of], { allow: [1] })).code === 0;
  }

  /** Whether a commit's history has anything, beyond merges, that none of the others has. */
  async addsTo(commit: string, others: readonly string[]): Promise<boolean> {
    return (await this.read(['rev-list', '--no-merges', '--max-count=1', commit, '--not', ...others])) !== '';
  }

  /** Applies the work's own change, and nothing else from its history, to another base. */
  async merge(work: Work, onto: string): Promise<Merge> {
    const side = await this.commits.write({
      tree: `${onto}^{tree}`,
      parents: [work.base],
      message: 'The base, as a sibling of the work',
    });
    return this.mergeCommits(side, work.commit);
  }

  mergeCommits(side: string, change: string): Promise<Merge> {
    return mergeCommits(this, side, change);
  }

  async changedPaths(from: string, to: string): Promise<string[]> {
    return fieldsOf((await this.run(['diff-tree', '-r', '-z', '--name-only', from, to])).stdout);
  }

  /** The same work as one commit on another base. The original is left as it is. */
  async rebase(task: string, work: Work, base: string, { tree }: Merge): Promise<Work> {
    const commit = await this.commits.squash(work, tree, base);
    return this.keepAs('rebased', task, { commit, base });
  }

  /** Takes a task's refs off the remote. Work that was not delivered stays reachable here. */
  async release(task: string, delivered: boolean): Promise<void> {
    const all = this.refOf(task, '*');
    const shared = this.shares ? [...(await this.remoteRefs(all))] : [];
    if (shared.length > 0) {
      const refs = shared.map(([ref]) => ref);
      if (!delivered)
        await this.fetch(await Promise.all(shared.map(([ref, commit]) => this.refspecToKeep(ref, commit))));
      await this.run(['push', '--quiet', '--delete', this.url, ...refs], REMOTE);
    }
    if (!delivered) return;
    const deletions = await this.run(['for-each-ref', '--format=delete %(refname)', all]);
    await this.run(['update-ref', '--stdin'], { stdin: deletions.stdout });
  }

  /** Edits that were saved here after the last push must not give way to the remote's, so then both are kept. */
  private async refspecToKeep(ref: string, commit: string): Promise<string> {
    const local = await this.read(['for-each-ref', '--format=%(objectname)', ref]);
    return `+${ref}:${ref}${local === '' || local === commit ? '' : '-shared'}`;
  }
}
