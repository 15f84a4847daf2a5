/** A team's night through a real sshd: one `up`, one machine that has joined, and one light client. */
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import type { Daemon } from '../../support/cli.js';
import { ownPool } from '../../support/pool.js';
import { sshServer } from '../../support/ssh.js';
import { CANNOT_PUSH, firstMachine, machineIs, member, TOOL } from '../../support/team.js';

async function team(rules: object = {}) {
  const pool = await ownPool();
  const first = firstMachine(pool).installCodex();
  const [consolePort] = await freePorts(1);
  pool.configure({
    server: { consolePort },
    worker: { name: 'first' },
    agents: { codex: { kind: 'codex', capabilities: ['code', 'first'] } },
    // Only the first machine reaches a folder of its own.
    repos: { shop: { url: `file://${join(pool.dir, 'shop')}`, checks: [TOOL], ...rules }, api: { checks: [TOOL] } },
  });
  await pool.start('up');
  await pool.connect();
  const { port } = parse(readFileSync(first.file, 'utf8')).server;
  const ssh = await sshServer(pool.dir, port);
  const joining = ['join', 'yard', '--port', String(port), '--ssh-config', ssh.options[3]!];
  const far = member(pool, 'far').installCodex();
  const worker = await far.start(...joining, '--name', 'far');
  await pool.staffed();
  return { pool, first, far, worker, ssh, joining };
}

function breakTunnel({ child: { pid } }: Daemon) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  process.kill(Number(children.find((child) => readFileSync(`/proc/${child}/comm`, 'utf8') === 'ssh\n')), 'SIGKILL');
}

it('runs 30 tasks to their gates at no cost in attempts, whatever one machine lacks or breaks', async () => {
  const { pool, first, far, worker, ssh, joining } = await team();
  expect(worker.output.stderr).toMatch(/will not serve api: it is a folder/);
  const written = parse(readFileSync(far.file, 'utf8'));
  expect([Object.keys(written), Object.keys(written.agents), written.repos]).toEqual([
    ['version', 'pool', 'server', 'worker', 'agents', 'repos'],
    ['codex-far'],
    { shop: { url: `file://${join(pool.dir, 'shop')}`, branch: 'main' } },
  ]);
  const doctor = await far.cli('doctor');
  expect(doctor).toMatchObject({ code: 0, stdout: expect.stringMatching(`lacks api[^]*${TOOL} passed`) });

  const laptop = member(pool, 'laptop');
  expect((await laptop.cli(...joining, '--client')).code).toBe(0);
  const tasks = Array.from({ length: 30 }, (_, index) => ({
    id: `t${index}`,
    repo: index % 5 === 0 ? 'api' : 'shop',
    prompt: 'Add a file',
  }));
  far.setTool('broken');
  const backlog = join(laptop.dir, 'backlog.json');
  writeFileSync(backlog, JSON.stringify(tasks));
  expect((await laptop.cli('submit', '--file', backlog)).code).toBe(0);
  await machineIs(pool, 'far', 'resting');
  far.setTool('works');
  await machineIs(pool, 'far', 'ready');
  const logins = () => ssh.log.match(/Accepted publickey/g)!.length;
  const before = logins();
  breakTunnel(worker);
  await expect.poll(logins).toBeGreaterThan(before);

  const ends = await pool.yard.wait(tasks.map(({ id }) => id));
  expect(ends.map(({ status }) => status)).toEqual(tasks.map(() => 'awaiting-approval'));
  const attempts = ends.flatMap((end) => end.attempts);
  expect(attempts.filter(({ counted }) => counted)).toEqual([]);
  expect(ends.filter(({ audit }) => audit.some(({ event }) => event === 'rework'))).toEqual([]);
  expect(new Set(attempts.map(({ agent }) => agent))).toEqual(new Set(['codex', 'codex-far']));

  const listed = async (...args: string[]) => (await laptop.cli('list', '--json', ...args)).json().tasks.length;
  const me = userInfo().username;
  expect([await listed('--repo', 'api', '--submitter', me), await listed('--submitter', 'nobody')]).toEqual([6, 0]);
  expect((await laptop.cli('report', '--json')).json().tasks).toBe(30);
  expect((await laptop.cli('audit', 'verify', '--json')).json().ok).toBe(true);
  const exported = (await laptop.cli('audit', 'export')).stdout;
  expect(exported.length).toBeGreaterThan(100_000);
  writeFileSync(join(laptop.dir, 'audit.jsonl'), exported);
  expect((await first.cli('audit', 'verify', join(laptop.dir, 'audit.jsonl'))).stdout).toMatch(/^Intact/);
  expect(existsSync(join(laptop.dir, 'home/.local/state'))).toBe(false);

  // The first machine learns of the new agent, and does not try to serve it.
  expect((await first.cli('policy', 'apply', '--json')).json().error.code).toBe('file_out_of_date');
  await first.cli('policy', 'pull');
  expect(Object.keys(parse(readFileSync(first.file, 'utf8')).elsewhere.agents)).toEqual(['codex-far']);
  for (const machine of [first, far]) {
    await machine.cli('policy', 'pull');
    expect((await machine.cli('policy', 'apply', '--json')).json()).toMatchObject({ changes: [] });
  }
}, 600_000);

it("takes over the repository's forge and limits, and leaves out one that it cannot push to", async () => {
  const gitea = { api: 'https://git.example.com/api/v1', repo: 'acme/shop' };
  const sandbox = { network: ['registry.example.com', 'localhost:5432'], read: ['/usr'] };
  const { pool, far, joining } = await team({ gitea: { ...gitea, token: 'file:./token' }, hooks: false, sandbox });
  expect(parse(readFileSync(far.file, 'utf8')).repos.shop).toEqual({
    url: `file://${join(pool.dir, 'shop')}`,
    branch: 'main',
    hooks: false,
    gitea,
    sandbox: { network: ['registry.example.com'] },
  });

  const reader = member(pool, 'reader');
  writeFileSync(join(reader.dir, 'home/.gitconfig'), CANNOT_PUSH);
  await reader.cli(...joining, '--client');
  expect((await reader.cli(...joining)).stderr).toMatch(/will not serve shop: git cannot both read and push/);
  const submitted = await reader.cli('submit', 'Add a file', '--repo', 'shop', '--dry-run');
  expect(submitted).toMatchObject({ code: 0, stdout: expect.stringContaining('Add a file') });

  // The file of the first try gains what it lacked, while another machine joins too.
  writeFileSync(join(reader.dir, 'home/.gitconfig'), '');
  const other = member(pool, 'other').installCodex();
  await Promise.all([reader.installCodex().start(...joining), other.start(...joining, '--name', 'other')]);
  expect(Object.keys(parse(readFileSync(reader.file, 'utf8')).repos)).toEqual(['shop']);
  expect(Object.keys((await pool.yard.policy()).policy.agents)).toHaveLength(4);
});

it("reaches an SSH remote as the user that the first machine's url names", async () => {
  const { pool, first, worker, joining } = await team();
  // An ssh that lets only the user git in, and then runs git's command here.
  const ssh = join(pool.dir, 'ssh-for-git');
  writeFileSync(ssh, '#!/bin/sh\n[ "$1" = git@forge.example ] && exec sh -c "$2"\n', { mode: 0o755 });
  const url = `ssh://git@forge.example${join(pool.dir, 'shop')}`;
  const third = member(pool, 'third');
  for (const { dir } of [first, third])
    writeFileSync(join(dir, 'home/.gitconfig'), `[core]\nsshCommand = ${ssh}\n[ssh]\nvariant = simple\n`);
  await worker.stop();
  first.copyFile((config) => (config.repos.shop.url = url));
  await expect.poll(() => pool.worker.output.stderr).toContain('again');
  expect((await first.cli('policy', 'apply', '--overwrite', '--yes')).code).toBe(0);
  await third.start(...joining);
  expect(parse(readFileSync(third.file, 'utf8')).repos.shop.url).toBe(url);
});

it('goes on from a backup on another machine, and lands no task twice', async () => {
  const { pool, first, far } = await team();
  const shop = pool.repo('shop');
  const submit = (id: string, more: object = {}) =>
    pool.yard.submit({ id, repo: 'shop', prompt: 'Add a file', ...more });
  const approve = async (id: string) => {
    await pool.yard.task(id).approve(await pool.yard.task(id).waitForGate());
    return pool.yard.task(id).wait();
  };
  await (await submit('gated')).waitForGate();
  const unbegun = await submit('unbegun', { delay: '1d' });
  await expect.poll(async () => (await unbegun.show()).waitingFor).toContain('its start time');
  expect((await first.cli('backup', 'yard.tar.gz')).code).toBe(0);
  await unbegun.reschedule({ delay: '0s' });
  for (const id of ['gated', 'unbegun']) expect((await approve(id)).status).toBe('succeeded');
  const landed = shop.head;
  await pool.worker.kill();

  const heir = member(pool, 'heir').installCodex();
  heir.copyFile((config) => {
    config.worker.name = 'heir';
    config.repos.api.url = join(pool.dir, 'api');
  });
  cpSync(join(first.dir, 'yard.tar.gz'), join(heir.dir, 'yard.tar.gz'));
  expect((await heir.cli('restore', 'yard.tar.gz')).code).toBe(0);
  await expect.poll(() => heir.start('up').then(() => true)).toBe(true);
  await machineIs(pool, 'heir', 'ready');

  expect((await approve('gated')).status).toBe('succeeded');
  await unbegun.reschedule({ delay: '0s' });
  expect((await approve('unbegun')).error?.code).toBe('landed_before');
  expect(shop.head).toBe(landed);
  await unbegun.retry();
  expect([(await unbegun.result()).status, shop.commitsOf('unbegun').length]).toEqual(['succeeded', 2]);

  await far.cli('drain', '--machine', 'heir');
  await machineIs(pool, 'heir', 'drained');
  expect(await (await submit('later')).wait()).toMatchObject({
    attempts: [{ agent: 'codex-far' }],
    evidence: { checks: [{ machine: 'far' }] },
  });
}, 600_000);
