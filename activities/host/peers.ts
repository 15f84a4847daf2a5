/** The other machines that serve a repository. Unapproved work goes to the remote for their sake alone. */
import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { type Lookup, type PeerRequest, type Trial, UNLISTED } from '../../core/protocol/lookup.js';
import { controlQueue, repoQueue } from '../../core/protocol/names.js';
import { parseWorkerId } from '../../core/protocol/worker-id.js';
import { SECOND } from '../../core/util/duration.js';
import { pollersOf } from '../adapters/workflows.js';

/** Temporal goes on listing a worker that has ended, and each question to it would wait in vain. */
const SILENT_FOR_MS = 30 * SECOND;

export class Peers {
  private readonly silentUntilMs = new Map<string, number>();

  constructor(
    private readonly client: Client,
    private readonly pool: string,
    private readonly site: string,
  ) {}

  /** Whether another machine answers that it serves the repository, at this remote. With `task`, it shares that task's work. */
  async ask(request: PeerRequest): Promise<boolean> {
    const workers = (await pollersOf(this.client, repoQueue(this.pool, request.repo))).filter(
      (identity) => request.task !== undefined || (this.silentUntilMs.get(identity) ?? 0) < Date.now(),
    );
    const answers = this.sitesOf(workers).map(async (site) => {
      const lookUp = (task?: string): Promise<boolean> => this.lookUp({ kind: 'peer', site, ...request, task }, '40s');
      try {
        // Sharing may take long, so a machine is given that time only if it is there.
        return (await lookUp()) && (request.task === undefined || (await lookUp(request.task)));
      } catch {
        const its = workers.filter((identity) => parseWorkerId(identity)?.site === site);
        for (const identity of its) this.silentUntilMs.set(identity, Date.now() + SILENT_FOR_MS);
        return false;
      }
    });
    return (await Promise.all(answers)).includes(true);
  }

  /** The site of a machine that has the commit. */
  async whoHas(request: PeerRequest & { commit: string }): Promise<string | undefined> {
    for (const site of await this.sitesWith(request.repo))
      if (await this.lookUp({ kind: 'peer', site, ...request }, '40s').catch(() => false)) return site;
    return undefined;
  }

  async sitesWith(repo: string): Promise<string[]> {
    return this.sitesOf(await pollersOf(this.client, repoQueue(this.pool, repo)));
  }

  /**
   * The site of a machine on which the trial passes. They are asked in turn, as each has to run the checks. If none
   * passes, it fails unless all have answered.
   */
  async whoPasses(trial: Trial): Promise<string | undefined> {
    const silences: unknown[] = [];
    for (const site of await this.sitesWith(trial.repo)) {
      const answer = this.lookUp({ kind: 'trial', site, trial }, '1d');
      if (await answer.catch((error: unknown) => void silences.push(error))) return site;
    }
    if (silences.length > 0) throw silences[0];
    return undefined;
  }

  private sitesOf(workers: readonly string[]): string[] {
    const sites = new Set(workers.flatMap((identity) => parseWorkerId(identity)?.site ?? []));
    return [...sites].filter((site) => site !== this.site);
  }

  private lookUp(request: Lookup, workflowExecutionTimeout: '40s' | '1d'): Promise<boolean> {
    return this.client.workflow.execute<(lookup: Lookup) => Promise<boolean>>('lookup', {
      args: [request],
      workflowId: `${this.pool}/lookup/${randomUUID()}`,
      taskQueue: controlQueue(this.pool),
      workflowExecutionTimeout,
      typedSearchAttributes: UNLISTED,
      staticSummary: 'Ask another machine',
    });
  }
}
