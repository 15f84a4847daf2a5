/** What reaches a remote before approval, and which remote work lands in. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { idlePool, type TestPool } from '../../support/pool.js';
import { need } from '../../support/programs.js';
import { gitIn } from '../../support/repo.js';

need('ssh', 'apt-get install openssh-client');

const agents = { here: { capabilities: ['here'] }, there: { capabilities: ['there'] } };
const TOKEN = `ghp_${'a1B2'.repeat(9)}`;
const AWS_KEY = 'wJalrXUtnFEMI/K7MDENG/bPxRfiCY'.concat('SECRETSKEY');

/** Every object that a repository has, reachable or not. */
const objectsOf = (dir: string) => gitIn(dir, 'cat-file', '--batch-all-objects', '--batch-check').split('\n');
const contentsOf = (dir: string) => gitIn(dir, 'cat-file', '--batch-all-objects', '--batch');

/** The first machine runs. `far` writes the second one's file. */
async function firstMachine(shop = {}) {
  const pool = await idlePool();
  const spec = (url: string) => ({ agents, repos: { shop: { url, ...shop } }, storage: { checkpoint: '100ms' } });
  const url = `file://${pool.dir}/shop`;
  const far = (its = url) => pool.configure({ ...spec(its), dataDir: './far-data' }, 'far.yaml');
  pool.configure(spec(url));
  far();
  const near = await pool.start('worker', '--control', '--agent', 'here');
  return { pool, near, far, move: (to: string) => pool.configure(spec(to)), remote: join(pool.dir, 'shop') };
}
const FAR = ['worker', '--config', 'far.yaml', '--agent', 'there'];

function fork(pool: TestPool) {
  gitIn(pool.dir, 'clone', '--bare', 'shop', 'fork.git');
  return join(pool.dir, 'fork.git');
}

describe('before approval', () => {
  it('the remote gets no object while one machine serves the repository, or the second has left', async () => {
    const { pool, remote } = await firstMachine();
    const before = objectsOf(remote);
    const alone = await pool.submit({ repo: 'shop', requires: ['here'] }, { write: { 'a.txt': 'a' } });
    const { digest } = await alone.waitForGate();
    await (await pool.start(...FAR)).kill();
    await (await pool.submit({ repo: 'shop', requires: ['here'] }, { write: { 'b.txt': 'b' } })).waitForGate();
    expect(objectsOf(remote)).toEqual(before);

    await alone.approve({ digest });
    await alone.result();
    expect(pool.repo('shop').git('show', 'main:a.txt')).toBe('a');
  });

  it('a machine that joins later gets the work when it needs it', async () => {
    const { pool } = await firstMachine();
    const task = await pool.submit({ repo: 'shop' }, { write: { 'a.txt': 'a' } }, { write: { 'b.txt': 'b' } });
    await task.waitForGate();
    await pool.start(...FAR);
    expect(statSync(join(pool.dir, 'far-data')).mode & 0o777).toBe(0o700);
    await pool.staffed();
    await pool.yard.drain('here');
    await task.rework({ note: 'More' });
    await expect.poll(async () => (await task.show()).gate?.number).toBe(2);
    expect(await task.show()).toMatchObject({
      attempts: [{ agent: 'here' }, { agent: 'there' }],
      evidence: { files: [{ path: 'a.txt' }, { path: 'b.txt' }] },
    });
  });

  it('a secret is in no remote, clone or backup, and the rest of the work is kept', async () => {
    const { pool, remote } = await firstMachine({ reworkRounds: 0 });
    await pool.start(...FAR);
    const write = {
      'app.js': `const token = '${TOKEN}';\nrun(token);\n`,
      'é .env': `AWS_SECRET_ACCESS_KEY=${AWS_KEY}\n`,
    };
    const binary = `printf '\\000\\377 ${TOKEN} \\376' > blob.bin`;
    const task = await pool.submit({ repo: 'shop', requires: ['here'] }, { write, sh: binary, hold: 'shared' });
    await expect.poll(() => contentsOf(remote)).toContain('run(token)');
    pool.letGo('shared');
    const { error, work } = await task.wait();
    expect(error).toMatchObject({
      code: 'secret',
      message: expect.stringMatching(/app.js \(github\).*blob.bin.*\.env \(aws\)/),
    });
    await task.reject();
    await task.result();

    const clone = pool.data('repos/shop.git');
    expect(gitIn(clone, 'show', `${work?.commit}:app.js`)).toMatch(
      /^const token = 'REDACTED_SECRET\w+';\nrun\(token\);$/,
    );
    const blob = execFileSync('git', ['show', `${work?.commit}:blob.bin`], { cwd: clone, encoding: 'latin1' });
    expect(blob.replace(/REDACTED\w+/, '')).toBe('\0\xff  \xfe');
    expect((await pool.cli('backup', 'yard.tar.gz')).code).toBe(0);
    mkdirSync(join(pool.dir, 'unpacked'));
    execFileSync('tar', ['-xzf', 'yard.tar.gz', '-C', 'unpacked'], { cwd: pool.dir });
    for (const dir of [remote, clone, join(pool.dir, 'unpacked/pools', pool.name, 'repos/shop.git')]) {
      expect(contentsOf(dir)).toContain('run(token)');
      for (const secret of [TOKEN, AWS_KEY.slice(-12)]) expect(contentsOf(dir)).not.toContain(secret);
    }
  });
});

describe("a repository's remote", () => {
  it('is refused to a machine that names a fork, with both addresses, and the fork gets nothing', async () => {
    const { pool, far, remote } = await firstMachine({ approval: 'never' });
    const other = fork(pool);
    const before = objectsOf(other);
    far(`file://${other}`);
    const refusal = expect.stringContaining(`shop is ${remote}, but ${pool.dir}/far.yaml names ${other}.`);
    expect(await pool.cli(...FAR)).toMatchObject({ code: 1, stderr: refusal });
    expect(await pool.doctor('--config', 'far.yaml')).toMatchObject({ code: 1, stdout: refusal });
    await (await pool.submit({ repo: 'shop', requires: ['here'] }, { write: { 'a.txt': 'a' } })).result();
    expect(objectsOf(other)).toEqual(before);
  });

  it("is the first worker's if the control worker cannot read the url, and another branch is refused too", async () => {
    const pool = await idlePool();
    const spec = (more = {}) => ({ agents, repos: { shop: { url: 'env:SHOP', ...more } } });
    pool.configure(spec());
    pool.configure({ ...spec(), dataDir: './far-data' }, 'far.yaml');
    await pool.start('worker', '--control');
    pool.env.SHOP = `file://${pool.dir}/shop`;
    await (await pool.start('worker', '--agent', 'here')).stop();
    pool.env.SHOP = `file://${fork(pool)}`;
    expect((await pool.cli(...FAR)).stderr).toContain(`shop is ${pool.dir}/shop, but`);

    pool.env.SHOP = `file://${pool.dir}/shop`;
    pool.configure({ ...spec({ branch: 'release' }), dataDir: './far-data' }, 'far.yaml');
    expect((await pool.cli(...FAR)).stderr).toMatch(/is branch main at .* names branch release at/);
  });

  it("may be spelt another way: by git's insteadOf, or by an SSH alias", async () => {
    const { pool, far, remote } = await firstMachine();
    writeFileSync(join(pool.dir, 'ssh_config'), 'Host yard\n  HostName 127.0.0.1\n');
    const settings = [
      `[url "file://${pool.dir}/"]`,
      'insteadOf = forge:',
      '[core]',
      `sshCommand = ssh -F ${pool.dir}/ssh_config`,
    ];
    writeFileSync(join(pool.dir, 'home/.gitconfig'), `${settings.join('\n')}\n`);
    for (const url of ['forge:shop/.git', `yard:${remote}`]) {
      far(url);
      expect((await pool.cli('policy', 'apply', '--dry-run', '--config', 'far.yaml')).stdout).toContain(
        'No difference',
      );
      expect(await (await pool.start(...FAR)).stop()).toBe(0);
    }
  });

  it('moves only by a change of the policy, which takes back the approvals for the old one', async () => {
    const { pool, near, move, remote } = await firstMachine();
    const moved = fork(pool);
    const before = objectsOf(moved);
    const task = await pool.submit({ repo: 'shop', requires: ['here'] }, { write: { 'a.txt': 'a' } });
    const first = await task.waitForGate();
    expect((await pool.cli('show', task.id)).stdout).toContain(`If approved, it is merged into main at ${remote}.`);

    await near.stop();
    move(`file://${moved}`);
    expect((await pool.start('worker', '--control', '--agent', 'here')).output.stderr).toContain(
      `shop is ${remote}, but`,
    );
    const early = await pool.submit({ repo: 'shop', requires: ['here'] });
    await expect.poll(async () => (await early.show()).attempts[0]?.error?.code).toBe('wrong_remote');
    await early.cancel();
    await early.result();
    await pool.yard.resume('here');

    const { change, changes } = await pool.yard.policies.propose({
      ...(await pool.yard.policy()).policy,
      repos: { shop: { ...(await pool.yard.policy()).policy.repos.shop!, remote: moved } },
    });
    expect(changes).toEqual([{ path: 'repos.shop.remote', from: remote, to: moved }]);
    expect((await change!.waitForGate()).reason).toContain('safeguard: repos.shop.remote');
    await change!.reject();
    await change!.result();
    expect((await pool.cli('policy', 'apply', '--yes', '--json')).json()).toMatchObject({ applied: true });

    await task.approve({ digest: first.digest });
    const second = await task.wait();
    expect(second).toMatchObject({ gate: { number: 2 }, evidence: { destination: `merged into main at ${moved}` } });
    expect(objectsOf(moved)).toEqual(before);
    await task.approve({ digest: second.gate!.digest });
    await task.result();
    expect(gitIn(moved, 'show', 'main:a.txt')).toBe('a');
    expect(pool.repo('shop').commitsOf(task.id)).toEqual([]);
    expect((await pool.cli('show', task.id)).stdout).toContain(`Remote  ${moved}`);
    expect((await pool.cli('audit', 'show', '--event', 'delivered')).stdout).toContain(`to main at ${moved}`);
  });
});
