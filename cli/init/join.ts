/** What `join` does before it serves: it writes this machine's file, and proposes its agents to the pool. */
import { existsSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseDocument, stringify } from 'yaml';
import { findProgram } from '../../activities/adapters/process/environment.js';
import { Policies } from '../../client/changes/policies.js';
import { CONFIG_NAME, loadConfig, parseConfig } from '../../client/config/config.js';
import { edited, textOf } from '../../client/config/edit.js';
import { findSigner } from '../../client/connection/keys.js';
import { Session } from '../../client/connection/session.js';
import { WaitTimeoutError } from '../../client/tasks/wait.js';
import { poolOf } from '../../core/protocol/names.js';
import type { Config } from '../../core/schemas/config.js';
import type { Policy } from '../../core/schemas/policy.js';
import { unenforceable } from '../../core/task/pricing.js';
import { InputError, NotFoundError, RefusedError } from '../../core/util/errors.js';
import { entryOf } from '../../core/util/json.js';
import { listSome, printable } from '../../core/util/text.js';
import { tunnelToPool } from '../../workers/server/tunnel.js';
import { reachableRepos } from './reachable.js';
import { agentText, KNOWN_AGENTS } from './templates.js';

export interface JoinOptions {
  ssh: string;
  sshConfig?: string;
  port: number;
  client?: boolean;
  name?: string;
  pool?: string;
  encryptionKey?: string[];
  config?: string;
  key?: string;
}

type Say = (message: string) => void;

const RETRY_MS = 3000;

const HEADING = `# This machine's part in a pool. The pool keeps its policy: to change that from here, run "yardmaster policy pull".
`;

export async function joinPool(
  options: JoinOptions,
  say: Say,
): Promise<{ file: string; pool: string; agents: string[] }> {
  const file = resolve(options.config ?? (process.env.YARDMASTER_CONFIG || CONFIG_NAME));
  const earlier = existsSync(file) ? loadConfig(file, say) : undefined;
  if (earlier && earlier.server.ssh !== options.ssh) {
    const fix = 'Run join in another folder, or name another file with --config.';
    throw new InputError('file_exists', `${file} exists, is not for ${options.ssh}, and is left as it is. ${fix}`);
  }
  const head = headOf(options);
  const draft = earlier ?? parseConfig(stringify(head), file);
  const tunnel = await tunnelToPool(draft.server, say);
  const signer = findSigner(options.key);
  try {
    const { endpoint } = tunnel;
    const pool = earlier?.pool ?? options.pool ?? (await onlyPool(await Session.open(endpoint, draft)));
    const session = await Session.open(endpoint, { pool, encryption: draft.encryption }, { signer });
    try {
      const policies = new Policies(session);
      const { policy } = await policies.current();
      const before = earlier ? textOf(file) : `${HEADING}${stringify({ version: 1, pool, ...head })}`;
      const text = options.client ? before : await withOffers(before, draft, { session, policy }, say);
      const config = parseConfig(text, file);
      const isKept = earlier && text === before;
      if (!isKept) writeFileSync(file, text, { flag: earlier ? 'w' : 'wx' });
      say(`${isKept ? 'Kept' : 'Wrote'} ${file}`);
      for (const [name, { forge }] of Object.entries(config.repos))
        if (forge.api) say(`For pull requests of ${name}, this machine sends its token to ${printable(forge.api)}.`);
      if (!options.client) await proposeAgents(policies, config, say);
      return { file, pool, agents: Object.keys(config.agents) };
    } finally {
      await session.close();
    }
  } finally {
    await tunnel.stop();
  }
}

function headOf({ ssh, sshConfig, port, name, encryptionKey = [] }: JoinOptions): object {
  const keys = encryptionKey.map((given) => /^([^=]+)=((?:env|file):.+)$/.exec(given)?.slice(1) ?? []);
  if (keys.some((key) => key.length === 0))
    throw new InputError(
      'usage',
      '--encryption-key: give it as ID=file:PATH or ID=env:NAME, with the id that the pool uses.',
    );
  return {
    server: { ssh, sshConfig: sshConfig && resolve(sshConfig), port },
    worker: name === undefined ? undefined : { name },
    encryption: keys.length === 0 ? undefined : { keys: Object.fromEntries(keys), use: keys.at(-1)?.[0] },
  };
}

async function onlyPool(session: Session): Promise<string> {
  const { workflowService, options } = session.client;
  const query = "WorkflowType = 'orchestrator' AND ExecutionStatus = 'Running'";
  const { executions } = await session
    .guard(workflowService.listWorkflowExecutions({ namespace: options.namespace, query }))
    .finally(() => session.close());
  const names = executions.map(({ execution }) => poolOf({ taskQueue: '', workflowId: execution?.workflowId ?? '' }));
  const [pool, ...others] = new Set(names);
  if (pool === undefined) throw new NotFoundError('no_pool', 'That server has no pool. Run yardmaster up there first.');
  if (others.length === 0) return pool;
  throw new InputError('usage', `That server has the pools ${listSome([pool, ...others])}. Name one with --pool.`);
}

/** Adds the agents and repositories that this machine could serve, and that its file lacks. */
async function withOffers(
  text: string,
  own: Config,
  { session, policy }: { session: Session; policy: Policy },
  say: Say,
): Promise<string> {
  const lacking = Object.entries(policy.repos).filter(([name]) => !Object.hasOwn(own.repos, name));
  const repos = Object.entries(await reachableRepos(session, Object.fromEntries(lacking), say));
  const suffix = ((own.worker.name ?? hostname()).split('.')[0] ?? '').replace(/[^\w-]/g, '-').slice(0, 24);
  const kinds = Object.values(own.agents).map(({ kind }): string => kind);
  const agents = KNOWN_AGENTS.filter(({ program, kind }) => !kinds.includes(kind) && findProgram(program));
  const hasAgents = agents.length + kinds.length > 0;
  if (!hasAgents && repos.length + Object.keys(own.repos).length === 0) {
    const message =
      'This machine has no agent program on PATH, and reaches none of the repositories, so it has nothing to offer. To submit and review, add --client.';
    throw new RefusedError('nothing_to_serve', message);
  }
  if (!hasAgents) say('No agent program is on PATH, so this machine will only check and deliver.');
  if (agents.length + repos.length === 0) return text;
  return edited(text, (document) => {
    for (const agent of agents) {
      let name = `${agent.program}-${suffix}`;
      for (let count = 2; Object.hasOwn(policy.agents, name); count++) name = `${agent.program}-${suffix}-${count}`;
      document.setIn(['agents', name], parseDocument(agentText(agent, name)).get(name));
    }
    for (const [name, settings] of repos) {
      // After a pull, the file has its rules.
      const rules = entryOf(own.elsewhere.repos, name);
      if (rules) document.deleteIn(['elsewhere', 'repos', name]);
      document.setIn(['repos', name], document.createNode({ ...rules, ...settings }));
    }
  });
}

/** Until the pool has them, the machine only checks. */
async function proposeAgents(policies: Policies, config: Config, say: Say, triesLeft = 3): Promise<void> {
  const { policy: inForce, version } = await policies.current();
  const fresh = Object.entries(config.policy.agents).filter(([name]) => !Object.hasOwn(inForce.agents, name));
  if (fresh.length === 0) return;
  const names = listSome(fresh.map(([name]) => name));
  const next = { ...inForce, agents: { ...inForce.agents, ...Object.fromEntries(fresh) } };
  const unpriced = unenforceable(next, config.agents);
  if (unpriced) return say(`warning: The pool gives ${names} no work yet. ${unpriced.message} Then run join again.`);
  if (
    Object.values(inForce.agents).some(({ tier = 1 }) => tier > 1) &&
    fresh.some(([, { tier }]) => tier === undefined)
  )
    say(`The pool has tiers, and an agent that names none is on the first. See: tier, in ${config.file}`);
  // Another machine may be joining too.
  const mayPassLater = (code = ''): boolean => triesLeft > 0 && ['policy_changed', 'change_under_way'].includes(code);
  const again = (): Promise<void> => sleep(RETRY_MS).then(() => proposeAgents(policies, config, say, triesLeft - 1));
  try {
    const { change } = await policies.propose(next, { reason: `${names} joins the pool.`, replaces: version });
    const { id, status, error } = (await change?.wait({ timeout: '2m' })) ?? {};
    if (status === 'succeeded') return say(`The pool now has ${names}.`);
    if (mayPassLater(error?.code)) return await again();
    const why = error?.message ?? `An admin has to approve it: yardmaster approve ${id}`;
    say(`warning: The pool gives ${names} no work yet. ${why}`);
  } catch (error) {
    if (!(error instanceof RefusedError || error instanceof WaitTimeoutError)) throw error;
    if (mayPassLater(error.code)) return again();
    say(`warning: The pool gives ${names} no work yet. ${error.message}`);
    say(
      `An operator can add this to their file, and apply it:\n${stringify({ elsewhere: { agents: Object.fromEntries(fresh) } })}`,
    );
  }
}
