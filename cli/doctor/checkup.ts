/** What `doctor` looks at. It gives no agent a task, and leaves `dataDir` and the repositories as they are. */
import { accessSync, constants, existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { createAgent } from '../../activities/adapters/agents/index.js';
import { openForge } from '../../activities/adapters/forges/index.js';
import { git, MIN_GIT_VERSION, withoutCredentials } from '../../activities/adapters/git/git.js';
import { sandboxFault } from '../../activities/adapters/sandbox/probe.js';
import { Secrets } from '../../activities/adapters/secrets/secrets.js';
import { SERVICE_NAMES } from '../../activities/adapters/services/service.js';
import { needsSandbox } from '../../activities/host/confinement.js';
import { policyWithRemotes, remoteOf } from '../../client/config/remotes.js';
import { findEndpoint } from '../../client/connection/endpoint.js';
import { branchOf } from '../../core/protocol/names.js';
import type { AgentSettings, Config, RepoSettings } from '../../core/schemas/config.js';
import { unenforceable } from '../../core/task/pricing.js';
import { messageOf } from '../../core/util/errors.js';
import { tail } from '../../core/util/text.js';
import { reposServed } from '../../workers/agents.js';
import { UNGUARDED } from '../../workers/server/server.js';
import type { Check, Verdict } from './check.js';
import { checkPool, withPoolRules } from './pool.js';
import { Rehearsal } from './rehearsal.js';
import { checkTracker } from './trackers.js';

type Examination = [name: string, run: () => Promise<Verdict> | Verdict];

export async function examine(given: Config, signal: AbortSignal, say: (message: string) => void): Promise<Check[]> {
  const endpoint = findEndpoint(given.server);
  const config = await withPoolRules({ ...given, policy: await policyWithRemotes(given) }, endpoint, say);
  const [agents, repos] = [Object.entries(config.agents), Object.entries(config.repos)];
  const secrets = await Secrets.of(config).load(...Object.values(config.agents), ...Object.values(config.repos));
  const [names, hasJoined] = [Object.keys(config.agents), config.server.ssh !== undefined];
  const confines = needsSandbox(config, names, reposServed(config, names, hasJoined));
  const usesSandbox = confines || (endpoint.embedded && !hasJoined);
  const fault = usesSandbox ? await sandboxFault(say) : undefined;
  const canRun = !(confines && fault);
  const sandbox: Verdict = !fault
    ? ['ok', 'bubblewrap works']
    : canRun && config.sandbox === false
      ? ['warn', `${UNGUARDED} ${fault.message}`]
      : ['fail', fault.message];

  const unpriced = unenforceable(config.policy, config.agents);
  const checks = await Rehearsal.hold(config, endpoint, secrets, signal, async (rehearsal) => {
    const examinations: Examination[] = [
      ['configuration', () => (unpriced ? ['fail', unpriced.message] : ['ok', config.file])],
      ['data folder', () => checkDataDir(config.dataDir)],
      ['git', checkGit],
      ...(usesSandbox ? [['sandbox', () => sandbox] satisfies Examination] : []),
      ['temporal', () => checkPool(config, endpoint, say)],
      ...agents.map(([name, agent]): Examination => [
        `agent ${name}`,
        () => checkAgent(name, agent, secrets, canRun && rehearsal),
      ]),
      ...repos.flatMap(([name, repo]): Examination[] => [
        [`repo ${name}`, () => checkRepo(repo, secrets)],
        [`push to ${name}`, () => checkPush(repo, secrets)],
      ]),
      ...Object.entries(config.trackers).map(([name, tracker]): Examination => [
        `tracker ${name}`,
        () => checkTracker(config, name, tracker, secrets),
      ]),
    ];
    const found: Check[] = await Promise.all(
      examinations.map(async ([name, run]) => {
        const [status, message] = await Promise.resolve()
          .then(run)
          .catch((error: unknown): Verdict => ['fail', messageOf(error)]);
        return { name, status, message };
      }),
    );
    // One after another, so that the times are the commands' own.
    for (const [name, repo] of canRun ? repos : []) {
      if (found.some((check) => check.name === `repo ${name}` && check.status === 'fail')) continue;
      say(`Running the setup and the checks of ${name} on ${repo.branch}.`);
      try {
        for await (const check of rehearsal.runCommands(name, repo)) found.push(check);
      } catch (error) {
        found.push({ name: `setup of ${name}`, status: 'fail', message: messageOf(error) });
      }
    }
    return found;
  });
  return checks.map((check) => ({ ...check, message: tail(secrets.mask(check.message), 4000) }));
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

async function checkAgent(
  name: string,
  settings: AgentSettings,
  secrets: Secrets,
  rehearsal: Rehearsal | false,
): Promise<Verdict> {
  const fault = await createAgent(settings).probe(secrets);
  if (fault) return ['fail', fault];
  if (!('ownLogin' in settings)) return ['ok', settings.kind];
  const trouble = rehearsal && (await rehearsal.startProgram(name, settings));
  return trouble ? ['fail', trouble] : ['ok', `${settings.kind} is installed; its login is not tested`];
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
  if (repo.deliver !== 'pr' && !(repo.deliver === 'merge' && repo.forge.api)) return ['ok', 'git may push'];

  const forge = await openForge(repo, secrets, AbortSignal.timeout(15_000), await remoteOf(url));
  const token = `the ${SERVICE_NAMES[repo.forge.kind]} token`;
  if ((await forge.canPush()) === false) return ['fail', `${token} may read the repository, but not write to it`];
  return repo.deliver === 'merge' && (await forge.isProtected(repo.branch))
    ? ['warn', `${repo.branch} is protected; unless this user may pass its rules, use deliver: pr`]
    : ['ok', `git may push, and ${token} may write`];
}
