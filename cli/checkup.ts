/** What `doctor` looks at. It starts no agent and changes nothing. */
import { accessSync, constants, existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { createAgent } from '../activities/adapters/agents/index.js';
import { git, MIN_GIT_VERSION, withoutCredentials } from '../activities/adapters/git/git.js';
import { GitHub } from '../activities/adapters/github.js';
import { baseEnvironment } from '../activities/adapters/process/environment.js';
import { describeExit, runProcess } from '../activities/adapters/process/run.js';
import { Secrets } from '../activities/adapters/secrets.js';
import { type Endpoint, findEndpoint } from '../client/endpoint.js';
import { Session } from '../client/session.js';
import { Yard } from '../client/yard.js';
import { messageOf } from '../core/errors.js';
import { branchOf } from '../core/names.js';
import type { AgentSettings, Config, RepoSettings } from '../core/schemas/config.js';
import { oneLine, plural } from '../core/text.js';
import { worriesAbout } from '../workers/neighbours.js';
import { portFault, runningServer } from '../workers/server.js';
import { findTemporalCli, HOW_TO_INSTALL } from '../workers/temporal-cli.js';

export interface Check {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  message: string;
}

type Verdict = [status: Check['status'], message: string];
type Examination = [name: string, run: () => Promise<Verdict> | Verdict];

export async function examine(config: Config): Promise<Check[]> {
  const endpoint = findEndpoint(config.server);
  const secrets = await new Secrets(config.secrets.vault).load(
    ...Object.values(config.agents),
    ...Object.values(config.repos),
  );
  const examinations: Examination[] = [
    ['configuration', () => ['ok', config.file]],
    ['data folder', () => checkDataDir(config.dataDir)],
    ['git', checkGit],
    ...([...Object.values(config.agents), ...Object.values(config.repos)].some(({ sandbox }) => sandbox)
      ? [['sandbox', checkSandbox] satisfies Examination]
      : []),
    ['temporal', () => checkTemporal(config, endpoint)],
    ...Object.entries(config.agents).map(([name, agent]): Examination => [
      `agent ${name}`,
      () => checkAgent(agent, secrets),
    ]),
    ...Object.entries(config.repos).flatMap(([name, repo]): Examination[] => [
      [`repo ${name}`, () => checkRepo(repo, secrets)],
      [`push to ${name}`, () => checkPush(repo, secrets)],
    ]),
  ];
  return Promise.all(
    examinations.map(async ([name, run]) => {
      const [status, message] = await Promise.resolve()
        .then(run)
        .catch((error: unknown): Verdict => ['fail', messageOf(error)]);
      return { name, status, message: oneLine(secrets.mask(message), 600) };
    }),
  );
}

function checkDataDir(dataDir: string): Verdict {
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  accessSync(`${nearest}/.`, constants.W_OK);
  return ['ok', dataDir];
}

async function checkGit(): Promise<Verdict> {
  const version = /\d+\.\d+(\.\d+)?/.exec((await git(['version'], { cwd: '/' })).stdout)?.[0] ?? '0';
  const isOld = version.localeCompare(MIN_GIT_VERSION, 'en', { numeric: true }) < 0;
  return isOld ? ['fail', `git ${version} is too old; install ${MIN_GIT_VERSION} or later`] : ['ok', version];
}

async function checkSandbox(): Promise<Verdict> {
  const confinement = { network: [], read: [], write: [], hidden: [], own: { read: [], write: [] } };
  const spec = {
    argv: ['true'],
    cwd: tmpdir(),
    env: baseEnvironment(),
    tag: 'doctor',
    secrets: new Secrets(),
    signal: AbortSignal.timeout(15_000),
  };
  const exit = await runProcess({ ...spec, confinement });
  return exit.code === 0 ? ['ok', 'bubblewrap works'] : ['fail', describeExit(exit)];
}

async function checkTemporal(config: Config, endpoint: Endpoint): Promise<Verdict> {
  if (endpoint.embedded && runningServer(config) === undefined) {
    const fault = await portFault(config);
    if (fault) return ['fail', fault];
    const cli = findTemporalCli();
    if (cli) return ['ok', `not running; yardmaster up will start ${cli}`];
    return ['warn', `the Temporal CLI is missing, and yardmaster up will try to fetch it. ${HOW_TO_INSTALL}`];
  }
  const session = await Session.open(endpoint, config);
  const yard = new Yard(session);
  try {
    const fleet = await yard.fleet().catch(() => undefined);
    if (!fleet) return ['warn', `${endpoint.address} answers, but no control worker does; run yardmaster worker`];
    const drift = await yard.drift();
    const unserved = fleet.agents.filter(({ worker }) => worker === null).map(({ name }) => name);
    const worries = [
      drift.length > 0 && `drift: ${plural(drift.length, 'key')} differ from the policy; run yardmaster policy apply`,
      unserved.length > 0 && `no worker serves ${unserved.join(', ')}`,
      ...(await worriesAbout(
        session,
        fleet.agents.map(({ name }) => name),
      )),
    ].filter(Boolean);
    return worries.length > 0
      ? ['warn', worries.join('; ')]
      : ['ok', `${endpoint.address}, policy version ${fleet.policyVersion}`];
  } finally {
    await yard.close();
  }
}

async function checkAgent(settings: AgentSettings, secrets: Secrets): Promise<Verdict> {
  const fault = await createAgent(settings).probe(secrets);
  if (fault) return ['fail', fault];
  return ['ok', 'ownLogin' in settings ? `${settings.kind} is installed; its login is not tested` : settings.kind];
}

async function checkRepo({ url, branch, checks, env }: RepoSettings, secrets: Secrets): Promise<Verdict> {
  secrets.resolveAll(env);
  const { stdout } = await git(['ls-remote', secrets.resolve(url), `refs/heads/${branch}`], {
    cwd: '/',
    stallMs: 15_000,
  });
  const where = withoutCredentials(url);
  if (stdout === '') return ['fail', `${where} has no branch ${branch}; commit to it, or set the repository's branch`];
  return checks.length === 0
    ? ['warn', `${where} has no checks, so every task will wait for a person`]
    : ['ok', `${where}, branch ${branch}`];
}

/** A dry run logs in as a push does, and sends nothing. It cannot show what a hook or a rule on the branch would say. */
async function checkPush(repo: RepoSettings, secrets: Secrets): Promise<Verdict> {
  const url = secrets.resolve(repo.url);
  const empty = await mkdtemp(join(tmpdir(), 'yardmaster-doctor-'));
  try {
    await git(['init', '--quiet', '--bare'], { cwd: empty });
    await git(['push', '--dry-run', url, `:refs/heads/${branchOf('doctor')}`], { cwd: empty, stallMs: 15_000 });
  } finally {
    await rm(empty, { recursive: true });
  }
  if (isAbsolute(url)) accessSync(existsSync(join(url, '.git')) ? join(url, '.git') : url, constants.W_OK);
  if (repo.deliver !== 'pr' && !(repo.deliver === 'merge' && repo.github.api)) return ['ok', 'git may push'];

  const github = new GitHub(repo, secrets, AbortSignal.timeout(15_000));
  if ((await github.canPush()) === false)
    return ['fail', 'the GitHub token may read the repository, but not write to it'];
  return repo.deliver === 'merge' && (await github.isProtected(repo.branch))
    ? ['warn', `${repo.branch} is protected; unless this user may pass its rules, use deliver: pr`]
    : ['ok', 'git may push, and the GitHub token may write'];
}
