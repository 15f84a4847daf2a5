import { randomBytes } from 'node:crypto';
import { mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@temporalio/client';
import QuickLRU from 'quick-lru';
import { cloneFolder, safeName } from '../../core/protocol/names.js';
import { VERSION } from '../../core/protocol/version.js';
import { formatWorkerId } from '../../core/protocol/worker-id.js';
import { sha256 } from '../../core/review/digest.js';
import type { Config } from '../../core/schemas/config.js';
import { wrongRemote } from '../../core/security/remote.js';
import type { NamedRepo } from '../../core/task/plan.js';
import { systemCodeOf, YardError } from '../../core/util/errors.js';
import { entryOf } from '../../core/util/json.js';
import { Clone, type Sharing } from '../adapters/git/clone.js';
import { isShareable } from '../adapters/git/scan.js';
import { type Holder, holderOf } from '../adapters/process/table.js';
import { endTree } from '../adapters/process/tree.js';
import { Secrets } from '../adapters/secrets/secrets.js';
import { Membership } from './membership.js';
import { Peers } from './peers.js';
import { SharedSlots } from './shared-slots.js';

/** Where the pool's Temporal is. */
export interface TemporalPlace {
  address: string;
  uiUrl: string | null;
  embedded: boolean;
}

export interface Surroundings {
  temporal?: TemporalPlace;
  /** Without one, it shares no work. */
  client?: Client;
  /** For a rehearsal, which leaves `dataDir` as it is. */
  folder?: string;
}

/** What one worker process knows about the machine that it runs on, and where it keeps things there. */
export class Machine {
  /** Different for every start of a worker. */
  readonly id: string;
  readonly site: string;
  readonly holder: Holder = holderOf(process.pid);
  readonly temporal: TemporalPlace | undefined;
  readonly checks: SharedSlots;
  readonly peers: Peers | undefined;
  readonly membership: Membership;
  readonly dirs: Record<'logs' | 'worktrees' | 'repos' | 'journal' | 'setups' | 'sandbox' | 'conversations', string>;
  private readonly folder: string;
  private readonly clones = new Map<string, Clone>();

  /** `config.policy` has the remotes that this machine would push to. Its keys are replaced when its file is edited. */
  constructor(
    readonly config: Config,
    { temporal, client, folder = config.dataDir }: Surroundings = {},
  ) {
    this.temporal = temporal;
    this.folder = folder;
    const dir = (name: string): string => join(folder, 'pools', config.pool, name);
    this.dirs = {
      logs: dir('logs'),
      worktrees: dir('worktrees'),
      repos: dir('repos'),
      journal: dir('journal'),
      setups: dir('setups'),
      sandbox: dir('sandbox'),
      conversations: dir('conversations'),
    };
    this.site = siteOf(folder);
    this.peers = client && new Peers(client, config.pool, this.site);
    const start = `${process.pid}-${randomBytes(3).toString('hex')}`;
    this.id = formatWorkerId({ process: start, host: hostname(), site: this.site, version: VERSION });
    this.membership = new Membership(config, this.site, client);
    // A machine that takes no checks still runs a trial for another.
    this.checks = new SharedSlots(join(folder, 'check-slots'), () => Math.max(1, this.checkSlots), this.holder);
  }

  get checkSlots(): number {
    return this.config.worker.checks ?? availableParallelism();
  }

  /** Given the pool's rules for the repository, it refuses if this machine's file names another remote. */
  clone(named: string | NamedRepo): Clone {
    const { name: repo, remote } = typeof named === 'string' ? { name: named, remote: undefined } : named;
    const { repos, policy, pool, file } = this.config;
    const settings = entryOf(repos, repo);
    if (!settings) {
      const message = `Worker ${this.id} has no repository "${repo}". Add it to ${file}.`;
      throw new YardError('repo_unknown', message);
    }
    const own = entryOf(policy.repos, repo)?.remote;
    const fault = wrongRemote(repo, remote, own, `${file} on ${hostname()}`);
    if (fault) throw new YardError('wrong_remote', fault);
    const known = this.clones.get(repo);
    if (known && isDeepStrictEqual(known.settings, settings)) return known;
    const dir = cloneFolder({ dataDir: this.folder, pool }, repo);
    const clone = new Clone(dir, pool, settings, { near: dirname(file), sharing: this.sharing(repo, own) });
    this.clones.set(repo, clone);
    return clone;
  }

  /** The keys that the user's git settings name, for any repository. */
  get keyFiles(): string[] {
    return [...this.clones.values()].flatMap(({ keyFiles }) => keyFiles);
  }

  private sharing(repo: string, remote: string | undefined): Sharing | undefined {
    const { peers } = this;
    if (!peers || remote === undefined) return undefined;
    const passed = new QuickLRU<string, true>({ maxSize: 1000 });
    return {
      hasPeer: () => peers.ask({ repo, remote }),
      request: (task, approved) => peers.ask({ repo, remote, task, approved }),
      whoHas: async (commit) => {
        const site = await peers.whoHas({ repo, remote, commit });
        return site === undefined ? undefined : { site, name: this.membership.nameOf(site) ?? site };
      },
      passesScan: async (commit) => isShareable(this.clone(repo), commit, await this.knownSecrets(), passed),
    };
  }

  conversationsOf(task: string): string {
    return join(this.dirs.conversations, safeName(task));
  }

  workspaceOf(task: string, key: string): string {
    return join(this.dirs.worktrees, `${safeName(task)}@${key}`);
  }

  /** Every secret that an agent or a check of this machine may have been given. */
  knownSecrets(): Promise<Secrets> {
    return Secrets.of(this.config).load(...Object.values(this.config.agents), ...Object.values(this.config.repos));
  }

  /** Marks processes as this worker's, for its reaper, and as one workspace's, for whoever takes that over. */
  tagFor(workspace: string): string {
    return `${this.id}/${sha256(workspace).slice(0, 16)}`;
  }

  /** Ends whatever still runs in a workspace, whichever worker started it. */
  async evict(workspace: string): Promise<void> {
    const mark = `/${sha256(workspace).slice(0, 16)}/`;
    await endTree({ hasTag: (tag) => tag.includes(mark) }, 0);
  }
}

/** A link is made whole or not at all, so workers that start together agree on the name. */
function siteOf(dataDir: string): string {
  const link = join(dataDir, 'site');
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  try {
    symlinkSync(randomBytes(4).toString('hex'), link);
  } catch (error) {
    if (systemCodeOf(error) !== 'EEXIST') throw error;
  }
  return readlinkSync(link);
}
