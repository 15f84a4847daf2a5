/** This machine's place in the pool: its name there, and which work it takes now. */
import { hostname } from 'node:os';
import type { Client } from '@temporalio/client';
import { type PoolMemo, poolMemoOf } from '../../core/protocol/messages.js';
import { type Duty, orchestratorId } from '../../core/protocol/names.js';
import type { MachineFault, MachineNotice } from '../../core/routing/machines/machines.js';
import type { Config } from '../../core/schemas/config.js';
import { readReference } from '../../core/security/secret-reference.js';
import { messageOf } from '../../core/util/errors.js';
import { entryOf } from '../../core/util/json.js';
import { clause } from '../../core/util/text.js';
import { Secrets } from '../adapters/secrets/secrets.js';

export class Membership {
  /** As of the last `refresh`. */
  pool: PoolMemo | undefined;
  /** By repository, what fails here and passes on another machine. */
  readonly rests: Record<MachineFault['stops'], Map<string, string>> = { all: new Map(), forge: new Map() };
  restsBegun = 0;
  /** Set by whoever tells the orchestrator. */
  onChange = async (): Promise<void> => undefined;

  constructor(
    private readonly config: Config,
    private readonly site: string,
    private readonly client: Client | undefined,
  ) {}

  get own(): MachineNotice | undefined {
    return this.pool?.machines?.find(({ site }) => site === this.site);
  }

  get name(): string {
    return this.own?.name ?? this.config.worker.name ?? hostname();
  }

  nameOf(site: string): string | undefined {
    return this.pool?.machines?.find((one) => one.site === site)?.name;
  }

  /** A rest ends when a person resumes the machine, and with the policy, which may have mended it. */
  async refresh(): Promise<void> {
    const { client } = this;
    const describe = client?.workflow.getHandle(orchestratorId(this.config.pool));
    const described = await client?.withDeadline(Date.now() + 5000, async () => describe?.describe());
    const era = (): string => `${this.pool?.version} ${this.own?.resumes ?? 0}`;
    const before = era();
    this.pool = poolMemoOf(described?.memo) ?? this.pool;
    if (era() !== before) for (const rests of Object.values(this.rests)) rests.clear();
  }

  /** Returns once the orchestrator has been told, so that the machine's agents get no more of that work. */
  async rest({ repo, stops, why }: MachineFault): Promise<void> {
    this.rests[stops].set(repo, why);
    this.restsBegun += Number(stops === 'all');
    await this.onChange();
  }

  /** What it cannot do for a repository that the pool has. */
  faultsOf(repo: string): MachineFault[] {
    const rules = entryOf(this.pool?.policy.repos ?? {}, repo);
    return (['all', 'forge'] as const).flatMap((stops) => {
      const why = rules && (stops === 'all' || rules.deliver === 'pr') && this.faultOf(repo, stops);
      return why ? { repo, stops, why } : [];
    });
  }

  /** Completes a sentence that begins with the machine's name. */
  whyNot(repo: string, duty: Duty): string | undefined {
    if (this.own?.drained) return 'is drained';
    if (this.config.worker.checks === 0) return 'has worker.checks: 0';
    return this.faultOf(repo, 'all') ?? (duty === 'forge' ? this.faultOf(repo, 'forge') : undefined);
  }

  private faultOf(repo: string, stops: MachineFault['stops']): string | undefined {
    const settings = entryOf(this.config.repos, repo);
    if (!settings) return undefined;
    const needed = stops === 'forge' ? [settings.forge.token] : [settings.url, ...Object.values(settings.env)];
    const why = this.missingOf(needed) ?? this.rests[stops].get(repo);
    return why && `${stops === 'all' ? 'takes no work' : 'delivers no pull request'} of ${repo}: ${clause(why, 300)}`;
  }

  /** Vault is not asked each time. To have its address and a token is enough. */
  private missingOf(settings: readonly string[]): string | undefined {
    const secrets = new Secrets(this.config.secrets.vault);
    try {
      settings.forEach((setting) =>
        readReference(setting)?.source === 'vault' ? secrets.vault : secrets.resolve(setting),
      );
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }
}
