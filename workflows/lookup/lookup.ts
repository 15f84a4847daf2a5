import { proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { AgentActivities, ControlActivities, MachineActivities, RepoActivities } from '../../activities/index.js';
import { driftBeside, type TrafficStatus } from '../../core/change/traffic/status.js';
import { compareShares } from '../../core/change/traffic/summary.js';
import type { Lookup, LookupAnswers } from '../../core/protocol/lookup.js';
import { agentQueue, machineQueue, poolOf, repoQueue } from '../../core/protocol/names.js';
import { Hosts } from '../shared/hosts.js';
import { repoActivities } from '../shared/repo-activities.js';

/** A person is waiting for the answer, so a missing worker is reported soon. */
const PROMPTLY = { scheduleToStartTimeout: '5s', startToCloseTimeout: '30s', retry: { maximumAttempts: 1 } } as const;

/** Fetches what only a worker has: part of a log, part of a diff, its own name, or a task that Temporal has forgotten. */
export async function lookup(request: Lookup): Promise<LookupAnswers[Lookup['kind']]> {
  const pool = poolOf(workflowInfo());
  const agent = (name: string): AgentActivities =>
    proxyActivities<AgentActivities>({ ...PROMPTLY, taskQueue: agentQueue(pool, name) });
  const repo = (name: string): RepoActivities =>
    repoActivities(pool, name, () => ({ ...PROMPTLY, taskQueue: repoQueue(pool, name) }));
  switch (request?.kind) {
    case 'task':
      return proxyLocalActivities<ControlActivities>(PROMPTLY).recallTask(request.task);
    case 'policies':
      return proxyLocalActivities<ControlActivities>(PROMPTLY).recallPolicies(request.before);
    case 'ledger':
      return proxyActivities<ControlActivities>({ ...PROMPTLY, startToCloseTimeout: '10m' }).askLedger(request);
    case 'remotes':
      return proxyLocalActivities<ControlActivities>(PROMPTLY).recordRemotes(request);
    case 'traffic':
      return trafficStatus(pool, request.name);
    case 'log':
      return agent(request.agent).readLog(request);
    case 'diff':
      return repo(request.repo).readDiff(request);
    case 'bundle':
      return repo(request.repo).readBundle(request);
    case 'conflicts':
      return repo(request.repo).findConflicts(request);
    case 'agent':
      return agent(request.agent).greet();
    case 'repo':
      return repo(request.repo).whoKeeps(request.repo);
    case 'peer':
      return proxyActivities<MachineActivities>({
        ...PROMPTLY,
        // Whether a machine is there is quickly said, and a frozen one takes the question without answering it.
        ...(request.task === undefined && { scheduleToCloseTimeout: '4s' }),
        taskQueue: machineQueue(pool, request.site),
      }).answerPeer(request);
    case 'trial':
      return proxyActivities<MachineActivities>({
        ...PROMPTLY,
        startToCloseTimeout: '1d',
        heartbeatTimeout: '20s',
        taskQueue: machineQueue(pool, request.site),
      }).runTrial(request.trial);
    default:
      return null;
  }
}

const SAMPLES = 30;

async function trafficStatus(pool: string, name: string): Promise<TrafficStatus | null> {
  const { rules, change, samples } = await proxyLocalActivities<ControlActivities>(PROMPTLY).recallTarget({
    name,
    samples: SAMPLES,
  });
  if (!rules) return null;
  const answers = await new Hosts(pool, name, rules.hosts).ask('Read the live weights', '5s', (host) =>
    host.inspectProxy(),
  );
  const hosts = answers.map(({ host, value, problem }) => {
    return {
      host,
      generation: value?.state?.generation ?? null,
      drift: value ? driftBeside(change, value) : null,
      error: problem?.message ?? null,
    };
  });
  return {
    name,
    change,
    hosts,
    samples,
    ...compareShares(answers.find(({ value }) => value?.state)?.value?.state ?? undefined, samples),
  };
}
