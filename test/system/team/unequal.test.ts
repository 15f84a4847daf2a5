/** Machines that differ in what they have, and in what works on them. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import type { TaskHandle } from '../../../client/index.js';
import { VERSION } from '../../../core/protocol/version.js';
import { idlePool, type TestPool } from '../../support/pool.js';
import { TOKEN } from '../../support/sites/board.js';
import { GitHubStandIn } from '../../support/sites/github.js';
import { CANNOT_PUSH, type Change, firstMachine, machineIs, member, TOOL } from '../../support/team.js';

async function twoMachines(rules: object = {}, changeFar: Change = () => {}, worker: object = {}) {
  const pool = await idlePool();
  const first = firstMachine(pool);
  const repo = (name: string) => ({ url: `file://${join(pool.dir, name)}`, checks: [TOOL], ...rules });
  const sandbox = { network: ['*'], write: [join(pool.dir, 'records')] };
  pool.configure({
    agents: { here: { capabilities: ['here'], sandbox }, there: { capabilities: ['there'], sandbox } },
    repos: { shop: repo('shop'), api: repo('api') },
    worker: { name: 'first', checks: 2, ...worker },
  });
  const far = member(pool, 'far').copyFile((config) => {
    config.worker = { name: 'far', checks: 3 };
    changeFar(config);
  });
  await pool.start('worker', '--control', '--agent', 'here');
  return { pool, first, far };
}

const submit = (pool: TestPool, id: string, more: object = {}) =>
  pool.submit({ id, repo: 'shop', ...more }, { write: { [id]: 'x' } });
const checkedOn = async (task: TaskHandle) => {
  const { status, evidence } = await task.wait();
  return `${status} ${evidence?.checks.map(({ machine }) => machine).join()}`;
};

it('moves the checks off a machine whose toolchain is broken, and names, rests and probes that', async () => {
  const { pool, far } = await twoMachines({}, undefined, { checks: 0 });
  far.setTool('broken');
  const { output } = await far.start('worker', '--agent', 'there');
  const task = await submit(pool, 'one', { requires: ['here'] });
  const { faults } = await machineIs(pool, 'far', 'resting');
  expect(faults).toEqual([expect.stringMatching(/Machine far takes no work of shop: .*passes on first.*libyard\.so/)]);
  expect(output.stderr).toContain('This machine takes no work of shop');
  expect((await pool.cli('list')).stderr).toMatch(/checks of shop wait.*first has worker.checks: 0; far takes no work/);

  const big = member(pool, 'big').copyFile((config) => (config.worker = { name: 'big', checks: 8 }));
  const checker = await big.start('worker', '--checks');
  expect(await checkedOn(task)).toBe('awaiting-approval big');
  const held = await submit(pool, 'two', { requires: ['there'] });
  await expect.poll(async () => (await held.show()).waitingFor).toContain('there (machine far takes no work of shop');
  expect((await pool.yard.fleet()).agents.at(-1)).toMatchObject({ state: 'its machine takes no work of shop' });

  await checker.stop();
  far.setTool('works');
  await machineIs(pool, 'far', 'ready');
  expect(await checkedOn(held)).toBe('awaiting-approval far');
  for (const one of [task, held]) expect((await one.show()).attempts).toMatchObject([{ counted: false }]);
  expect(pool.alerts()).toContain('machine');
  await expect.poll(() => pool.worker.output.stderr).toContain('warning: Machine far takes no work of shop');
});

it('does so for a setup that fails before the agent, and blames the branch for what fails on every machine', async () => {
  const { pool, far } = await twoMachines({ setup: TOOL, checks: ['test ! -e broken'] });
  far.setTool('broken');
  await far.start('worker', '--agent', 'there');
  await pool.staffed();
  const tasks = await Promise.all(['a', 'b', 'c'].map((id) => submit(pool, id)));
  for (const task of tasks) {
    expect(await checkedOn(task)).toBe('awaiting-approval first');
    expect((await task.show()).attempts.filter(({ counted }) => counted)).toEqual([]);
  }
  await machineIs(pool, 'far', 'resting');
  expect((await pool.agent('there')).breaker).toBe('closed');

  far.setTool('works');
  await machineIs(pool, 'far', 'ready');
  pool.repo('shop').commit({ broken: '' });
  const { error } = await (await submit(pool, 'd')).wait();
  expect(error).toMatchObject({ code: 'base_fails', message: expect.stringMatching(/on machine (first|far)/) });
  expect((await pool.yard.fleet()).machines.map(({ state }) => state)).toEqual(['ready', 'ready']);
});

it('ends a rest when a commit has mended what failed there', async () => {
  const { pool, far } = await twoMachines({ checks: [`test -e mended || ${TOOL}`] }, undefined, { checks: 0 });
  far.setTool('broken');
  await far.start('worker', '--agent', 'there');
  const task = await submit(pool, 'one', { requires: ['here'] });
  await machineIs(pool, 'far', 'resting');
  await task.cancel();
  pool.repo('shop').commit({ mended: '' });
  await machineIs(pool, 'far', 'ready');
});

it('rests a machine that cannot push, before its agent does work that no other could reach', async () => {
  const { pool, far } = await twoMachines();
  const gitconfig = join(far.dir, 'home/.gitconfig');
  writeFileSync(gitconfig, CANNOT_PUSH);
  await far.start('worker', '--agent', 'there');
  const task = await submit(pool, 'one', { requires: ['there'] });
  expect((await machineIs(pool, 'far', 'resting')).faults.join()).toContain('refused');
  expect(pool.records('start', 'one')).toEqual([]);
  writeFileSync(gitconfig, '');
  expect(await checkedOn(task)).toMatch(/^awaiting-approval/);
  expect((await task.show()).attempts.filter(({ counted }) => counted)).toEqual([]);
});

it('does not blame the branch while the machine that could tell is silent, and asks one that is drained', async () => {
  const { pool, first, far } = await twoMachines({}, (config) => (config.worker.checks = 0));
  const { child } = await far.start('worker', '--agent', 'there');
  await machineIs(pool, 'far', 'ready');
  await pool.cli('drain', '--machine', 'far');
  first.setTool('broken');
  const task = await pool.submit({ id: 'one', repo: 'shop', requires: ['here'] }, { write: { a: 'x' }, hold: 'go' });
  await pool.held(task);
  child.kill('SIGSTOP');
  onTestFinished(() => void child.kill('SIGCONT'));
  pool.letGo('go');
  const said = async () => (await task.show()).audit.map(({ message }) => message).join('\n');
  await expect.poll(said, { timeout: 120_000 }).toContain('another machine has not said');
  child.kill('SIGCONT');
  await machineIs(pool, 'first', 'resting');
  first.setTool('works');
  expect(await checkedOn(task)).toBe('awaiting-approval first');
});

it('gives each machine as many checks as it has slots', async () => {
  const { pool, first, far } = await twoMachines({}, undefined, { checks: 1 });
  for (const { dir } of [first, far]) writeFileSync(join(dir, 'bin', TOOL), '#!/bin/sh\nsleep 600\n');
  await far.start('worker', '--agent', 'there');
  const tasks = await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((id) => submit(pool, id)));
  const holders = async () => {
    const described = await Promise.all(tasks.map(({ id }) => pool.workflow(id).describe()));
    const checks = described
      .flatMap(({ raw }) => raw.pendingActivities ?? [])
      .filter((one) => one.activityType?.name === 'test');
    const isFirst = (worker: string) => worker.startsWith(`${pool.worker.child.pid}-`);
    return checks
      .map(({ lastWorkerIdentity: worker }) => (worker ? (isFirst(worker) ? 'first' : 'far') : 'queue'))
      .toSorted();
  };
  await expect.poll(holders).toEqual(['far', 'far', 'far', 'first', 'queue', 'queue']);
});

it('lists the machines, gives work only where its repository is, and drains a machine whole', async () => {
  const { pool, far } = await twoMachines({ approval: 'never' }, (config) => delete config.repos.api);
  const worker = await far.start('worker', '--agent', 'there');
  await machineIs(pool, 'far', 'ready');
  const common = { state: 'ready', release: VERSION, lastSeen: expect.stringMatching(/^\d{4}-/) };
  expect((await pool.cli('fleet', '--json')).json().machines).toMatchObject([
    { name: 'far', control: false, agents: ['there'], repos: ['shop'], checkSlots: 3, ...common },
    { name: 'first', control: true, agents: ['here'], repos: ['shop', 'api'], checkSlots: 2, ...common },
  ]);

  const stranded = await submit(pool, 'stranded', { repo: 'api', requires: ['there'] });
  await expect.poll(async () => (await stranded.show()).waitingFor).toContain('there (machine far does not have api)');
  for (const task of await Promise.all(['a', 'b', 'c'].map((id) => submit(pool, id, { repo: 'api' }))))
    expect(await task.result()).toMatchObject({ status: 'succeeded', attempts: [{ agent: 'here' }] });
  expect((await stranded.show()).attempts).toEqual([]);

  expect(await pool.cli('drain', '--machine', 'nowhere')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no machine "nowhere".*far/),
  });
  await pool.cli('drain', '--machine', 'first');
  await machineIs(pool, 'first', 'drained');
  // A drain outlasts the orchestrator.
  await expect.poll(() => pool.ledger('orchestrator').some(({ event }) => event === 'drain')).toBe(true);
  await pool.orchestrator.terminate();
  await machineIs(pool, 'first', 'drained');
  for (const task of await Promise.all(['d', 'e', 'f'].map((id) => submit(pool, id)))) {
    expect(await checkedOn(task)).toBe('succeeded far');
    const { attempts, audit } = await task.show();
    expect([attempts[0]?.agent, audit.find(({ event }) => event === 'delivered')?.data?.machine]).toEqual([
      'there',
      'far',
    ]);
  }

  await pool.cli('resume', '--machine', 'first');
  await worker.stop();
  await machineIs(pool, 'far', 'offline');
  expect(await checkedOn(await submit(pool, 'g'))).toBe('succeeded first');
});

it("says at its start that a machine lacks the forge's token, rests one whose token is refused, and another delivers", async () => {
  const [port] = await freePorts(1);
  const github = { api: `http://127.0.0.1:${port}/api/v3`, repo: 'acme/shop', token: 'file:./token', poll: '300ms' };
  const { pool, far } = await twoMachines({ deliver: 'pr', approval: 'never', github });
  const forge = new GitHubStandIn(port!, (repo) => pool.repo(repo).dir);
  onTestFinished(() => forge.close());
  expect(pool.worker.output.stderr).toMatch(/This machine delivers no pull request of shop: .*token/);
  const tasks = await Promise.all(['a', 'b', 'c'].map((id) => submit(pool, id, { requires: ['here'] })));
  await expect.poll(async () => (await pool.cli('list')).stderr).toContain('The pull requests of shop wait');

  writeFileSync(join(far.dir, 'token'), TOKEN);
  await far.start('worker', '--agent', 'there');
  for (const task of tasks) {
    const proposal = async () => (await task.show()).audit.find(({ event }) => event === 'proposed')?.data?.machine;
    await expect.poll(proposal).toBe('far');
  }
  expect((await pool.cli('list')).stderr).not.toContain('wait');

  const faultsOfFirst = async () => (await pool.yard.fleet()).machines.find(({ name }) => name === 'first')?.faults;
  writeFileSync(join(pool.dir, 'token'), 'one-that-has-expired');
  await expect.poll(faultsOfFirst).toEqual([expect.stringMatching(/no pull request of shop: .*passes on far.*401/)]);
  writeFileSync(join(pool.dir, 'token'), TOKEN);
  await expect.poll(faultsOfFirst).toEqual([]);
  for (const task of tasks) expect((await task.show()).audit.map(({ event }) => event)).not.toContain('escalated');
});

it('tells two machines on one host apart', async () => {
  const { pool, far } = await twoMachines({}, (config) => (config.worker.name = 'first'));
  await far.start('worker', '--agent', 'there');
  const names = async () => (await pool.yard.fleet()).machines.map(({ name }) => name);
  await expect.poll(names).toEqual(['first', expect.stringMatching(/^first-[0-9a-f]{4}$/)]);
});
