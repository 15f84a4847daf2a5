/** `doctor`'s look at the server, and at how this machine fits the pool that runs on it. */
import { isListening } from '../../activities/adapters/network/ports.js';
import type { Endpoint } from '../../client/connection/endpoint.js';
import { Session } from '../../client/connection/session.js';
import { Yard } from '../../client/yard.js';
import { VERSION } from '../../core/protocol/version.js';
import { areCompatible } from '../../core/protocol/worker-id.js';
import type { Config } from '../../core/schemas/config.js';
import { entryOf, mapValues } from '../../core/util/json.js';
import { listSome, plural } from '../../core/util/text.js';
import { hasLedger } from '../../workers/ledger.js';
import { worriesAbout } from '../../workers/neighbours.js';
import { wrongBranches, wrongRemotes } from '../../workers/remotes.js';
import { allowedAccounts } from '../../workers/server/port-guard.js';
import { refuseOtherVersion } from '../../workers/server/server-version.js';
import { portFault, runningServer } from '../../workers/server/server.js';
import { findTemporalCli, HOW_TO_INSTALL } from '../../workers/server/temporal-cli.js';
import { tunnelToPool } from '../../workers/server/tunnel.js';
import type { Verdict } from './check.js';

type Say = (message: string) => void;

async function withSession<T>(
  config: Config,
  given: Endpoint,
  say: Say,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const tunnel = given.embedded && config.server.ssh !== undefined ? await tunnelToPool(config.server, say) : undefined;
  try {
    const session = await Session.open(tunnel?.endpoint ?? given, config);
    return await work(session).finally(() => session.close());
  } finally {
    await tunnel?.stop();
  }
}

/** A machine of another's pool is checked under that pool's policy, which has the setup and the checks that it will run. */
export async function withPoolRules(config: Config, endpoint: Endpoint, say: Say): Promise<Config> {
  const mayHavePool = !endpoint.embedded || config.server.ssh !== undefined || (await isListening(config.server.port));
  const asked =
    mayHavePool && !hasLedger(config) ? withSession(config, endpoint, say, (session) => session.policy()) : undefined;
  const { repos = {} } = (await asked?.catch(() => undefined))?.policy ?? {};
  return { ...config, repos: mapValues(config.repos, (repo, name) => ({ ...repo, ...entryOf(repos, name) })) };
}

export async function checkPool(config: Config, endpoint: Endpoint, say: Say): Promise<Verdict> {
  const hasPool = (): Promise<boolean> =>
    withSession(config, endpoint, say, async (session) => (await session.policy()) !== undefined).catch(() => false);
  const isHome = endpoint.embedded && config.server.ssh === undefined && runningServer(config) === undefined;
  // A tunnel that was opened by hand holds the port, and has the pool at its other end.
  if (isHome && (hasLedger(config) || !(await isListening(config.server.port)) || !(await hasPool())))
    return checkOwnServer(config);
  return withSession(config, endpoint, say, async (session) => {
    const verdict = await checkFit(config, session);
    if (!isHome || verdict[0] === 'fail') return verdict;
    const note = `port ${config.server.port} leads to a pool that runs elsewhere, and commands here go to it. For a pool of its own, change server.port`;
    return [verdict[0], `${verdict[1]}; ${note}`];
  });
}

async function checkOwnServer(config: Config): Promise<Verdict> {
  if (!config.holdsPolicy) return ['fail', `${config.file} has no agents, and no pool answers at its address`];
  const fault = await portFault(config);
  if (fault) return ['fail', fault];
  await allowedAccounts(config);
  const cli = await findTemporalCli();
  if (cli) await refuseOtherVersion(cli, config.dataDir);
  if (cli) return ['ok', `not running; yardmaster up will start ${cli}`];
  return ['warn', `the first yardmaster up will download Temporal. Only if that fails: ${HOW_TO_INSTALL}`];
}

async function checkFit(config: Config, session: Session): Promise<Verdict> {
  const [yard, repos] = [new Yard(session), Object.keys(config.repos)];
  const place = session.endpoint.through ?? session.endpoint.address;
  const policy = (await session.policy())?.policy;
  const misplaced = [
    ...wrongRemotes(policy, config, repos),
    ...(hasLedger(config) ? [] : wrongBranches(policy, config, repos)),
  ];
  if (misplaced.length > 0) return ['fail', misplaced.join('\n')];
  const fleet = await yard.fleet().catch(() => undefined);
  if (!fleet || !policy) return ['warn', `${place} answers, but no control worker does; run yardmaster worker`];
  const release = fleet.machines.find(({ control, state }) => control && state !== 'offline')?.release ?? VERSION;
  if (!areCompatible(release, VERSION))
    return ['fail', `this is Yardmaster ${VERSION}, and the control worker is ${release}; install the same release`];

  const { edits, missed } = await yard.policies.standing();
  const unserved = fleet.agents.filter(({ worker }) => worker === null).map(({ name }) => name);
  const unknown = config.holdsPolicy ? [] : Object.keys(config.agents).filter((name) => !entryOf(policy.agents, name));
  const lacking = repos.length === 0 ? [] : Object.keys(policy.repos).filter((name) => !repos.includes(name));
  const worries = [
    missed.length > 0 && `the file lacks ${plural(missed.length, 'change')} of the policy; run yardmaster policy pull`,
    edits.length > 0 && `drift: ${plural(edits.length, 'key')} differ from the policy; run yardmaster policy apply`,
    unknown.length > 0 && `the policy lacks ${listSome(unknown)}; run yardmaster join again`,
    unserved.length > 0 && `no worker serves ${unserved.join(', ')}`,
    lacking.length > 0 && `this machine lacks ${listSome(lacking)}, and so gets none of that work`,
    ...fleet.machines.flatMap(({ faults }) => faults),
    ...(await worriesAbout(
      session,
      fleet.agents.map(({ name }) => name),
    )),
  ].filter(Boolean);
  return worries.length > 0 ? ['warn', worries.join('; ')] : ['ok', `${place}, policy version ${fleet.policyVersion}`];
}
