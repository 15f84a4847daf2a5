import type { TrafficStatus } from '../change/traffic/status.js';
import type { Work } from '../review/evidence.js';
import type { Policy, VersionedPolicy } from '../schemas/policy.js';
import type { ForgeSettings } from '../schemas/services.js';
import type { Remotes } from '../security/remote.js';
import type { Signature, Stamp } from '../security/signature.js';
import type { TaskView } from '../task/view.js';
import type { Problem } from '../util/errors.js';

/** One version of the policy, as the ledger has it. */
export interface PolicyVersion extends VersionedPolicy {
  at: string;
  author: string;
  reason: string;
  /** The percentage of tasks that it was for. */
  share: number;
  /** The change that made it. Empty for the first. */
  change: string;
  /** Names the file that it came from, if it came from one. */
  source?: string;
}

export interface LogRequest {
  task: string;
  attempt: number;
  offset: number;
  /** For its transcript, which has an event in JSON on each line. */
  events?: boolean;
}

/** Part of a log or a diff. */
export interface Chunk {
  text: string;
  /** Where to go on from. */
  offset: number;
  more: boolean;
}

export interface DiffRequest {
  task: string;
  repo: string;
  work: Work;
  /** Earlier work of the task. The diff is then of what differs from that. */
  since?: Work;
  /** Only these files. One that was renamed needs both of its names. */
  paths?: string[];
  /** How many unchanged lines stand around each change. */
  context?: number;
  offset: number;
}

/** A task's work. */
export interface WorkOf {
  task: string;
  work: Work;
}

export interface ConflictRequest {
  repo: string;
  pairs: [WorkOf, WorkOf][];
}

export interface BundleRequest extends Pick<DiffRequest, 'task' | 'repo' | 'work' | 'offset'> {
  /** With all of the history, and not only what the branch lacks. */
  whole: boolean;
}

/** A worker's answer when it is asked who serves a repository. */
export interface RepoWorker {
  worker: string;
  /** Whether other machines can reach the work that is done on this one. */
  shares: boolean;
  remote?: string;
  /** Its settings that a machine which joins may take over. */
  sshUrl?: string;
  hooks?: boolean;
  forge?: Pick<ForgeSettings, 'kind' | 'api' | 'repo'>;
  network?: string[];
}

/** One machine asks another whether it serves a repository at this remote. */
export interface PeerRequest {
  repo: string;
  remote: string;
  /** It is also to share this task's work. */
  task?: string;
  /** A commit of that task which is to be delivered, and so is shared whatever the scan says. */
  approved?: string;
  /** It says yes only if it has this commit. */
  commit?: string;
}

/** What one machine asks another to run, to tell whether a failure is its own. */
export interface Trial {
  repo: string;
  /** They run after `setup`. Without them, only a fetch and a push are tried. */
  commands?: string[];
  hooks?: 'empty';
  /** Only the forge's token is tried. */
  forge?: true;
  /** The commit to run them on, with work that has it beneath. By default it is the branch's tip. */
  of?: WorkOf & { base: string };
}

/** A question for the ledger. `proof` is its statement's hash, sealed with the pool's encryption key. */
export interface Asking {
  question: object;
  by: string;
  stamp: Stamp;
  signature?: Signature;
  proof: string;
}

export interface LedgerPage {
  rows: unknown[];
  cursor: string | null;
}

/** The argument of the `lookup` workflow, which fetches what only a worker has. */
export type Lookup =
  | { kind: 'task'; task: string }
  | ({ kind: 'log'; agent: string } & LogRequest)
  | ({ kind: 'diff' } & DiffRequest)
  | ({ kind: 'bundle' } & BundleRequest)
  | ({ kind: 'conflicts' } & ConflictRequest)
  | { kind: 'agent'; agent: string }
  | { kind: 'repo'; repo: string }
  | ({ kind: 'peer'; site: string } & PeerRequest)
  | { kind: 'trial'; site: string; trial: Trial }
  | ({ kind: 'remotes' } & Remotes)
  | { kind: 'ledger'; asking?: Asking; cursor?: string }
  | { kind: 'policies'; before?: number }
  | { kind: 'traffic'; name: string };

export interface LookupAnswers {
  task: TaskView | null;
  log: Chunk | null;
  diff: Chunk;
  bundle: Chunk;
  /** For each pair, the files in which the two conflict. */
  conflicts: string[][];
  /** The worker that serves it. */
  agent: string;
  repo: RepoWorker;
  peer: boolean;
  trial: boolean;
  ledger: LedgerPage | Problem | null;
  /** The policy in force, once the remotes that it lacked are on record. */
  remotes: Policy;
  traffic: TrafficStatus | null;
  /** A page of versions, the newest first. */
  policies: PolicyVersion[];
}

/** Temporal leaves a workflow with a division out of every list that does not ask for one, as it does its own. */
export const UNLISTED = [{ key: { name: 'TemporalNamespaceDivision', type: 'KEYWORD' } as const, value: 'yardmaster' }];
