/** The real task workflow on real Temporal. Every role's answer, and every person's, is drawn from a seed. */
import { Context } from '@temporalio/activity';
import { ApplicationFailure, type Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import pMap from 'p-map';
import { expect, it } from 'vitest';
import { researcher } from '../../../activities/monitor/researcher.js';
import { gateDigest } from '../../../core/review/digest.js';
import { unitHash } from '../../../core/scheduling/backoff.js';
import { blame } from '../../../core/task/blame.js';
import { planFor } from '../../../core/task/plan.js';
import { isFinal } from '../../../core/task/states.js';
import { bareView, initialSummary, type TaskView } from '../../../core/task/view.js';
import { workflowCode } from '../../../workers/control.js';
import { connections } from '../../support/connections.js';
import { attemptOf, policyOf } from '../../support/fixtures.js';

const [TASKS, STEPS] = [24, 40];
const POOL = 'random';
const settings = { retry: { initial: '1ms', max: '5ms' } };
const POLICIES = [policyOf({ ...settings, repos: { shop: { url: '/shop', deliver: 'merge' } } }), policyOf(settings)];

const draws = new Map<string, number>();
function pick<T>(seed: string, ...choices: T[]) {
  draws.set(seed, (draws.get(seed) ?? 0) + 1);
  return choices[Math.floor(unitHash(`${seed} ${draws.get(seed)}`) * choices.length)]!;
}

function oneOf<T>(...choices: T[]) {
  const { workflowExecution, activityType } = Context.current().info;
  const choice = pick(`${workflowExecution?.workflowId} ${activityType}`, ...choices);
  if (choice instanceof Error) throw choice;
  return choice;
}

const workOf = (digit: string) => ({ commit: digit.repeat(40), base: '0'.repeat(40), key: digit });
const trouble = (code: string) =>
  ApplicationFailure.create({ type: 'Trouble', message: code, details: [code], category: 'BENIGN' });
const broken = ApplicationFailure.create({ message: 'Broken', nonRetryable: true, category: 'BENIGN' });
const finding = { rule: 'rule', effect: 'rework', message: 'Mend it.' };
const check = (more = {}) => [{ command: 'test', passed: false, durationMs: 1, output: '', ...more }];
const nothing = async () => undefined;

const roles = (client: Client) => ({
  ...researcher,
  ...Object.fromEntries(['recordTask', 'leaveTurn', 'tidy', 'awaitCleanTarget'].map((name) => [name, nothing])),
  admit: async ({ id, input, submittedAtMs }) => {
    const task = { ...input, id };
    const plan = planFor(task, { version: 0, policy: POLICIES[0] }, submittedAtMs);
    return {
      kind: 'admitted',
      view: bareView(initialSummary(id, task, submittedAtMs), task),
      task,
      plan,
      revived: null,
    };
  },
  replan: async ({ task, submittedAtMs, version }) => {
    const policy = oneOf(null, null, POLICIES[0], POLICIES[0], POLICIES[0], POLICIES[1]);
    return policy && planFor(task, { version: version + 1, policy }, submittedAtMs);
  },
  post: async (messages) => {
    for (const { message } of messages.filter(({ signal }) => signal === 'claim')) {
      const grant = {
        ...message.ticket,
        agent: 'a',
        grantedAtMs: Date.now(),
        policyVersion: 0,
        capacity: 1,
        reason: '',
      };
      await client.workflow.getHandle(`${POOL}/task/${grant.task}`).signal('grant', grant);
    }
  },
  verifyDecision: async () => ({ by: 'ada', verified: false, approvals: ['ada'], needed: 1 }),
  readPredecessors: async () => {
    const state = oneOf('tested', 'tested', 'tested', 'tested', 'pending', 'failed', 'delivered');
    const work = state === 'tested' || state === 'delivered' ? workOf(oneOf('1', '1', '1', '2')) : null;
    return [{ id: 'p', state, repo: 'shop', work, reason: 'why', heldUpBy: null, inBranch: state === 'delivered' }];
  },
  takeTurn: async () =>
    oneOf(
      { ahead: [], lands: true },
      { ahead: [], lands: true },
      { ahead: ['other'], lands: false, run: { id: oneOf('1', '2'), behind: [] } },
    ),
  countSlots: async () => oneOf({ site: 'a', slots: 2 }, { site: 'a', slots: 2 }, broken),
  checkAhead: async () => oneOf(null, { tree: 'abc', results: [] }, { tree: 'abc', results: check() }, broken),
  findRivals: async () => [],
  comeAfter: async () => oneOf(['p'], []),
  findClash: async () => oneOf(null, null, null, { rivals: ['p'], paths: ['f'] }, { rivals: [], paths: ['f'] }, broken),
  implement: async ({ grant, tally }) => {
    const [outcome, code] = oneOf(
      ['succeeded'],
      ['succeeded'],
      ['succeeded'],
      ['transient', 'exit_1'],
      ['permanent', 'exit_65'],
      ['throttled', 'rate_limited'],
      ['unavailable', 'auth'],
      ['unavailable', 'remote_failed'],
      broken,
    );
    const error = code ? { code, message: code } : null;
    const attempt = attemptOf(outcome, {
      key: `${grant.serial}-1`,
      error,
      ...blame({ outcome, error }, grant, tally),
    });
    return { attempts: [attempt], running: null, work: workOf('3'), result: null, workerStopping: false };
  },
  layFoundation: async () =>
    oneOf(
      { foundation: workOf('4'), conflicts: [] },
      { foundation: workOf('4'), conflicts: [] },
      { foundation: null, conflicts: ['f'] },
      trouble('remote_failed'),
    ),
  restack: async () =>
    oneOf(
      { work: workOf('5'), conflicts: [] },
      { work: workOf('5'), conflicts: ['f'] },
      { work: null, conflicts: [] },
      broken,
    ),
  test: async () => oneOf([], [], [], [], check(), check({ failsOnBase: 'abc' }), trouble('setup_failed'), broken),
  review: async ({ gate }) => ({
    digest: gateDigest(gate, ''),
    findings: oneOf([], [], [], [finding]),
    files: [],
    stat: { files: 1, added: 1, removed: 0 },
  }),
  probeRepo: nothing,
  deliver: async () =>
    oneOf(
      { kind: 'delivered', branch: 'main', head: 'abc' },
      { kind: 'moved' },
      { kind: 'blocked', checkout: '/shop', paths: ['f'] },
      { kind: 'stuck', problem: { code: 'push_rejected', message: 'No.' } },
      { kind: 'outdated', findings: [finding], work: workOf('6'), conflicts: ['f'] },
      trouble('push_unconfirmed'),
      broken,
    ),
  findDelivery: async () => oneOf(null, { branch: 'main', head: 'abc' }),
});

async function drive(client: Client, id: string) {
  const input = {
    repo: 'shop',
    prompt: 'Go',
    after: pick(id, ['p'], ['p'], undefined),
    deadline: pick(id, undefined, undefined, '2s'),
  };
  const task = await client.workflow.start('task', {
    taskQueue: `yardmaster.${POOL}`,
    workflowId: `${POOL}/task/${id}`,
    args: [input],
  });
  const seen = new Set<string>();
  for (let step = 0; step < STEPS; step++) {
    const { status, waitingFor, gate, error } = await task.query<TaskView>('status');
    seen.add(status).add(error?.code);
    if (isFinal(status)) break;
    expect(waitingFor).toEqual(expect.any(String));
    const answers = gate && [
      ...Array(8).fill(gate.kind === 'approval' ? 'approve' : 'retry'),
      'rework',
      'rework',
      'reject',
    ];
    const signal = pick(`${id} person`, ...(answers ?? ['nudge', 'nudge', 'recall']));
    await task.signal(signal, { digest: gate?.digest, by: 'ada', note: 'Again' }).catch(nothing);
  }
  await task.cancel().catch(nothing);
  seen.add((await task.result()).status);
  return seen;
}

it('a task waits with a reason or ends, whatever happens to it', async () => {
  const { client, native } = await connections();
  const workflowBundle = { code: workflowCode(false) };
  const workers = await Promise.all(
    ['', '.agent.a', '.repo.shop', '.checks.shop', '.delivery.shop'].map((queue) =>
      Worker.create({
        connection: native,
        taskQueue: `yardmaster.${POOL}${queue}`,
        activities: roles(client),
        ...(!queue && { workflowBundle }),
      }),
    ),
  );
  const driven = pMap(Array(TASKS).keys(), (index) => drive(client, `t${index}`), { concurrency: 4 });
  await Promise.all(workers.map((worker) => worker.runUntil(driven)));

  const seen = (await driven).flatMap((one) => [...one]);
  expect(seen).toEqual(
    expect.arrayContaining(['awaiting-approval', 'repo_removed', 'predecessor_failed', 'rejected', 'cancelled']),
  );
});
