import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, inject, it } from 'vitest';
import { VERSION } from '../../../core/protocol/version.js';
import { CLI, run } from '../../support/cli.js';
import { idlePool, type TestPool } from '../../support/pool.js';
import { sshServer } from '../../support/ssh.js';

const agents = { here: { capabilities: ['here'] }, there: { capabilities: ['there'] } };

/** Two configurations with a data folder each. `urlOf` gives the repository's URL from its path. */
async function twoMachines(urlOf = (path: string) => `file://${path}`) {
  const pool = await idlePool();
  const spec = { agents, repos: { shop: { url: urlOf(join(pool.dir, 'shop')) } } };
  pool.configure(spec);
  pool.configure({ ...spec, dataDir: './far-data' }, 'far.yaml');
  await pool.start('worker', '--control', '--agent', 'here');
  return pool;
}
const joinAs = (pool: TestPool, agent: string, ...more: string[]) =>
  pool.cli('worker', '--config', 'far.yaml', '--agent', agent, ...more);

describe('a second machine', () => {
  it('joins through SSH, outlasts a broken tunnel, and its logs and diffs can be read from the first', async () => {
    const pool = await twoMachines();
    const ssh = await sshServer(pool.dir, inject('temporal').port);
    const far = await pool.start('worker', '--config', 'far.yaml', '--agent', 'there', ...ssh.options);
    const task = await pool.submit(
      { repo: 'shop', requires: ['there'] },
      { write: { 'a.txt': 'from afar\n' }, print: 'Working afar', hold: 'cut' },
    );
    await pool.held(task);

    const children = readFileSync(`/proc/${far.child.pid}/task/${far.child.pid}/children`, 'utf8').trim().split(' ');
    process.kill(Number(children.find((pid) => readFileSync(`/proc/${pid}/comm`, 'utf8') === 'ssh\n')), 'SIGKILL');
    await expect.poll(() => ssh.log.match(/Accepted publickey/g)?.length).toBe(2);
    pool.letGo('cut');
    expect(await task.wait()).toMatchObject({ status: 'awaiting-approval', attempts: [{ agent: 'there' }] });
    expect((await pool.cli('logs', task.id)).stdout).toContain('Working afar');

    await far.stop();
    expect((await pool.cli('diff', task.id)).stdout).toContain('+from afar');
    expect(await pool.cli('logs', task.id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('that worker does not answer'),
    });
    writeFileSync(join(pool.dir, 'ssh/user.pub'), '');
    expect(await joinAs(pool, 'there', ...ssh.options)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/did not open a tunnel to yard[^]*Permission denied/),
    });
  });

  it('is refused an agent that the first serves, until that one is gone', async () => {
    const pool = await twoMachines();
    const far = await pool.start('worker', '--config', 'far.yaml', '--agent', 'there');
    expect(await pool.cli('worker', '--agent', 'there')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        `Agent there is served by another machine: .*pid ${far.child.pid}.*a name of its own`,
      ),
    });
    await far.kill();
    expect((await pool.start('worker', '--agent', 'there')).output.stdout).toContain('ready');
  });

  it('is refused while the repository is a path, or its release differs', async () => {
    const pool = await twoMachines((path) => path);
    expect(await joinAs(pool, 'there')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/far.yaml its url is a path.*Use a URL/),
    });

    const newer = join(pool.dir, 'newer');
    cpSync(dirname(dirname(CLI)), join(newer, 'dist'), { recursive: true });
    symlinkSync(join(CLI, '../../../node_modules'), join(newer, 'node_modules'));
    writeFileSync(join(newer, 'package.json'), '{ "type": "module" }');
    for (const file of readdirSync(join(newer, 'dist/chunks')).map((name) => join(newer, 'dist/chunks', name)))
      writeFileSync(file, readFileSync(file, 'utf8').replaceAll(`"${VERSION}"`, '"99.0.0"'));
    const args = [join(newer, 'dist/cli/main.js'), 'worker', '--agent', 'there'];
    expect(await run(process.execPath, args, { cwd: pool.dir, env: pool.env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/This is Yardmaster 99.0.0, and the control worker on .* is \d.*same release/),
    });
  });
});
