import { z } from 'zod';
import { AGENT_KINDS, DIALECTS, type ProgramKind } from '../agents/kinds.js';
import { readReference } from '../security/secret-reference.js';
import type { Duration } from '../util/duration.js';
import { mapValues } from '../util/json.js';
import { duration, durationOfAtLeast, name, object, tag, text } from './common.js';
import { type ConsoleSettings, consoleSettings, telemetry, type TelemetrySettings } from './operations.js';
import {
  type AgentRules,
  agentRules,
  checkPolicy,
  elsewhereRules,
  type Policy,
  policyKeys,
  poolRules,
  type RepoRules,
  repoRules,
  type TypeRules,
  typeRules,
} from './policy.js';
import {
  encryption,
  type EncryptionSettings,
  ledger,
  type LedgerSettings,
  notFromVault,
  sandbox,
  type SandboxSettings,
  secrets,
  setting,
  type VaultSettings,
  vaultToken,
  type VaultTokenSettings,
} from './protection.js';
import { forges, type ForgeSettings, namesOneForge, tracker, type TrackerSettings, withForge } from './services.js';
import { type TrafficSettings, trafficSettings } from './traffic.js';

/** `yardmaster.yaml`, with its defaults filled in. */
export interface ConfigDocument extends Policy {
  version: 1;
  pool: string;
  dataDir?: string;
  server: ServerSettings;
  console: ConsoleSettings;
  telemetry: TelemetrySettings;
  agents: Record<string, AgentSettings>;
  repos: Record<string, RepoSettings>;
  trackers: Record<string, TrackerSettings>;
  traffic: Record<string, TrafficSettings>;
  /** When the version of the policy was made that `policy pull` last brought the file up to. */
  policyAsOf?: string;
  /** The policy's part of what only other machines serve. */
  elsewhere: Pick<Policy, 'agents' | 'repos' | 'traffic'>;
  worker: { name?: string; checks?: number };
  storage: StorageSettings;
  notify: NotifierSettings[];
  secrets: { vault: VaultSettings };
  /** For the agents and repositories that do not have their own. */
  sandbox?: SandboxSettings | false;
  encryption?: EncryptionSettings;
  ledger: LedgerSettings;
}

/** A configuration as loaded on one machine: its paths are absolute. */
export interface Config extends ConfigDocument {
  file: string;
  dataDir: string;
  policy: Policy;
  /** Without that, `policy` is only what the file says of its own agents and repositories. */
  holdsPolicy: boolean;
}

export interface ServerSettings {
  /** The machine that has the server, if it is another. `port` is then its port there. */
  ssh?: string;
  sshConfig?: string;
  port: number;
  uiPort: number;
  uiUrl?: string;
  /** Without it, the console takes 8240, or any port if that is taken. */
  consolePort?: number;
  /** The other accounts of this machine that may reach the embedded server, by name or id. */
  accounts: string[];
  retention: Duration;
  sync: 'full' | 'normal';
}

/** What a simulation assumes of an agent until it has measured it. Live routing reads neither. */
export interface AgentTraits {
  /** At 2, it does a task in half of its `estimate`. */
  speed?: number;
  usdPerHour?: number;
}

interface CommonAgentSettings extends AgentRules, AgentTraits {
  timeout: Duration;
  idleTimeout?: Duration;
  sandbox?: SandboxSettings | false;
  vaultToken?: VaultTokenSettings;
}

export interface CommandSettings extends CommonAgentSettings {
  kind: 'command';
  run: string[];
  env: Record<string, string>;
}

export interface HttpSettings extends CommonAgentSettings {
  kind: 'http';
  url: string;
  headers: Record<string, string>;
}

export interface ProgramSettings extends CommonAgentSettings {
  kind: ProgramKind;
  program?: string;
  model?: string;
  permissionMode?: string;
  args: string[];
  ownLogin: boolean;
  env: Record<string, string>;
}

export interface AcpSettings extends CommonAgentSettings {
  kind: 'acp';
  run: string[];
  ownLogin: boolean;
  env: Record<string, string>;
}

export type AgentSettings = CommandSettings | HttpSettings | AcpSettings | ProgramSettings;

export interface RepoSettings extends RepoRules {
  url: string;
  /** Whether unfinished work is pushed to the remote while another machine serves the repository. By default, unless `url` is a path. */
  shareWork?: boolean;
  /** Whether work has to pass the repository's commit hooks. */
  hooks: boolean;
  env: Record<string, string>;
  forge: ForgeSettings;
  sandbox?: SandboxSettings | false;
}

/** Sizes are in bytes. */
export interface StorageSettings {
  checkpoint: Duration;
  logSize: number;
  logsSize: number;
  logAge: Duration;
  worktreeSize: number;
  worktreeAge: Duration;
}

export type NotifierSettings =
  | { kind: 'webhook'; url: string; secret: string }
  | { kind: 'slack'; url: string }
  | { kind: 'command'; run: string[]; env: Record<string, string> };

const env = z.record(z.string().regex(/^[A-Za-z_]\w*$/, 'is not a valid variable name'), setting).default({});

const url = z.string().refine((value) => {
  if (readReference(value)) return true;
  return URL.canParse(value) && /^https?:\/\/[^@/]+(\/|$)/.test(value);
}, 'must be an http or https URL without a password in it, or a reference to a secret');

const argument = z.union([z.string(), z.number(), z.boolean()], 'must be text').transform(String);
const run = z.array(argument, 'must be a list of arguments, as in [node, ./agent.mjs]; no shell reads it').min(1);

const BYTES: Record<string, number> = { KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30 };
const size = z
  .string('must be a size, as in 500KB, 20MB or 2GB')
  .regex(/^[1-9]\d{0,5} ?[KMG]B$/, 'must be a size, as in 500KB, 20MB or 2GB')
  .transform((value) => Number.parseInt(value, 10) * (BYTES[value.slice(-2)] ?? 1));

const limit = durationOfAtLeast('1ms');
const anyAgent = {
  ...agentRules,
  speed: z.number().min(0.001).max(1000).optional(),
  usdPerHour: z.number().min(0).max(1e6).optional(),
  timeout: limit.default('1h'),
};
const commonAgent = {
  ...anyAgent,
  idleTimeout: limit.optional(),
  sandbox: sandbox.optional(),
  vaultToken: vaultToken.optional(),
};
const program = {
  ...commonAgent,
  idleTimeout: limit.default('15m'),
  program: text.optional(),
  model: text.optional(),
  args: z.array(argument).default([]),
  ownLogin: z.boolean().default(true),
  env,
};

const agent = z.discriminatedUnion(
  'kind',
  [
    object({ kind: z.literal('command'), ...commonAgent, run, env }),
    object({
      kind: z.literal('http'),
      ...anyAgent,
      url,
      headers: z.record(z.string().regex(/^[\w-]+$/, 'is not a valid header name'), setting).default({}),
    }),
    object({
      kind: z.literal('acp'),
      ...commonAgent,
      idleTimeout: program.idleTimeout,
      ownLogin: program.ownLogin,
      run,
      env,
    }),
    ...DIALECTS.map(({ kind, permissionModes }) =>
      object({ kind: z.literal(kind), ...program, permissionMode: z.enum(permissionModes).optional() }),
    ),
  ],
  `an agent needs a kind: one of ${AGENT_KINDS.join(', ')}`,
);

const notifier = z.discriminatedUnion(
  'kind',
  [
    object({ kind: z.literal('webhook'), url, secret: setting }),
    object({ kind: z.literal('slack'), url }),
    object({ kind: z.literal('command'), run, env }),
  ],
  'a notifier needs a kind: one of webhook, slack, command',
);

const consultant = z.union(
  [name, object({ run, env, timeout: limit.default('5m'), capacity: agentRules.capacity })],
  'must be the name of an agent, or a command as { run: [...] }',
);

/** A command to consult becomes an agent of weight 0, which takes only what is sent to it by name. */
function withConsultants(given: Omit<ConfigDocument, 'types'> & { types: Record<string, GivenType> }): ConfigDocument {
  const agents = { ...given.agents };
  const types = Object.entries(given.types).map(([type, { consult, ...rules }]): [string, TypeRules] => {
    if (typeof consult !== 'object') return [type, consult === undefined ? rules : { ...rules, consult }];
    let agentName = `consult-${type.replace(/[^\w-]/g, '-').slice(0, 32)}`;
    while (Object.hasOwn(agents, agentName)) agentName += '_';
    agents[agentName] = { kind: 'command', weight: 0, capabilities: [], ...consult };
    return [type, { ...rules, consult: agentName }];
  });
  return { ...given, agents, types: Object.fromEntries(types) };
}

type GivenType = Omit<TypeRules, 'consult'> & { consult?: z.output<typeof consultant> };

const port = z.int().min(1).max(65_535);

export const configSchema: z.ZodType<ConfigDocument> = object({
  version: z.literal(1, 'must be the number 1, without quotes; a higher version needs a newer Yardmaster').default(1),
  pool: name.default('default'),
  dataDir: text.optional(),
  server: object({
    ssh: text.optional(),
    sshConfig: text.optional(),
    port: port.default(7233),
    uiPort: port.default(8233),
    uiUrl: z.url().optional(),
    consolePort: port.optional(),
    accounts: z.array(argument, 'must be a list of account names, as in [tunnel]').default([]),
    retention: durationOfAtLeast('1h').default('30d'),
    sync: z.enum(['full', 'normal']).default('full'),
  })
    .refine((server) => server.port !== server.uiPort, { path: ['uiPort'], error: 'must differ from server.port' })
    .refine((server) => ![server.port, server.uiPort].includes(server.consolePort ?? 0), {
      path: ['consolePort'],
      error: 'must differ from server.port and server.uiPort',
    })
    .prefault({}),
  console: consoleSettings,
  telemetry,
  agents: z.record(name, agent).default({}),
  traffic: z.record(name, trafficSettings).default({}),
  repos: z
    .record(
      name,
      object({
        url: notFromVault.refine((value) => !value.startsWith('-'), 'must not begin with -'),
        sandbox: sandbox.optional(),
        shareWork: z.boolean().optional(),
        hooks: z.boolean().default(true),
        ...forges,
        env,
        ...repoRules,
      }).refine(namesOneForge, 'may have only one of github, gitlab and gitea'),
    )
    .default({}),
  trackers: z.record(name, tracker).default({}),
  ...poolRules,
  types: z.record(tag, object({ ...typeRules, consult: consultant.optional() })).default({}),
  policyAsOf: z.iso.datetime().optional(),
  elsewhere: elsewhereRules,
  worker: object({ name: name.optional(), checks: z.int().min(0).optional() }).prefault({}),
  storage: object({
    checkpoint: durationOfAtLeast('100ms').default('15s'),
    logSize: size.prefault('20MB'),
    logsSize: size.prefault('2GB'),
    logAge: duration.default('30d'),
    worktreeSize: size.prefault('20GB'),
    worktreeAge: duration.default('1h'),
  }).prefault({}),
  notify: z.array(notifier).default([]),
  secrets,
  sandbox: sandbox.optional(),
  encryption: encryption.optional(),
  ledger,
})
  .transform((given) =>
    withConsultants({
      ...given,
      repos: mapValues(given.repos, (repo) => withForge(repo, Object.values(given.trackers))),
    }),
  )
  .superRefine((given, context) => (holdsPolicy(given) ? checkPolicy(policyIn(given), context) : undefined), {
    when: ({ issues }) => issues.length === 0,
  })
  .superRefine(checkTrackers, { when: ({ issues }) => issues.length === 0 });

/** A file that only says how to reach a pool, and what this machine offers it, has no say in its policy. */
export function holdsPolicy({ policyAsOf, server, agents, traffic, elsewhere }: ConfigDocument): boolean {
  const serves = Object.keys({ ...agents, ...traffic, ...elsewhere.agents }).length > 0;
  return policyAsOf !== undefined || (server.ssh === undefined && serves);
}

export function policyIn({ elsewhere, agents, repos, traffic, ...rest }: ConfigDocument): Policy {
  const withOthers = <T>(own: Record<string, T>, others: Record<string, T>): Record<string, T> => ({
    ...own,
    ...others,
    ...own,
  });
  return policyKeys.parse({
    ...rest,
    agents: withOthers<AgentRules>(agents, elsewhere.agents),
    repos: withOthers<RepoRules>(repos, elsewhere.repos),
    traffic: withOthers<Policy['traffic'][string]>(traffic, elsewhere.traffic),
  });
}

function checkTrackers({ trackers, repos }: ConfigDocument, context: z.RefinementCtx): void {
  for (const [own, { repo }] of Object.entries(trackers)) {
    const message = `there is no repository "${repo}" under repos`;
    if (!Object.hasOwn(repos, repo)) context.addIssue({ code: 'custom', path: ['trackers', own, 'repo'], message });
  }
}
