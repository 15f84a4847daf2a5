/** The tutorial's commands, as they are written, from a copy of the source to a commit on the reader's branch. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, inject, it, onTestFinished } from 'vitest';
import { GITCONFIG } from '../../support/checkout.js';
import { run } from '../../support/cli.js';
import { blocksOf, ROOT } from '../../support/manual.js';
import { Repo } from '../../support/repo.js';
import { CODEX } from '../../support/team.js';
import { atTerminal } from '../../support/terminal.js';

it('takes a reader to a landed commit', async () => {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'yardmaster-tutorial-')));
  onTestFinished(() => rmSync(home, { recursive: true, force: true, maxRetries: 3 }));
  const [source, bin] = [join(home, 'yardmaster'), join(home, 'tools/bin')];
  for (const folder of [source, bin]) mkdirSync(folder, { recursive: true });
  execFileSync('sh', ['-c', 'git ls-files -co --exclude-standard -z | tar -c --null -T - | tar -xC "$0"', source], {
    cwd: fileURLToPath(ROOT),
  });
  writeFileSync(join(home, '.gitconfig'), GITCONFIG);
  writeFileSync(join(bin, 'codex'), CODEX, { mode: 0o755 });
  for (const name of ['node', 'npm']) symlinkSync(realpathSync(join(dirname(process.execPath), name)), join(bin, name));
  const shop = new Repo(join(home, 'shop'), { 'package.json': '{ "scripts": { "test": "node -e 0" } }' });
  const env = { HOME: home, PATH: `${bin}:/usr/bin:/bin`, YARDMASTER_TEMPORAL_CLI: inject('temporal').cli };
  async function shell(script: string, expected = 0, where = {}) {
    const { code, stdout, stderr } = await run('bash', ['-ec', script], { cwd: shop.dir, env, ...where });
    expect(code, `${script}\n${stdout}\n${stderr}`).toBe(expected);
    return stdout;
  }

  const [packages, install, init, up, submit, review, take, ...more] = blocksOf('docs/tutorial.md', 'sh');
  expect(more).toEqual([]);
  // `.ci/run` has installed them.
  await shell(packages!.replace('sudo apt-get install', 'dpkg-query --show'));
  // With the registry settings and the cache of this account.
  await shell(install!, 0, { cwd: source, env: { ...process.env, npm_config_prefix: dirname(bin) } });
  expect(await shell(init!)).toContain('npm test passed');

  const server = spawn('bash', ['-ec', `exec ${up}`], { cwd: shop.dir, env });
  onTestFinished(async () => {
    if (server.kill()) await once(server, 'exit');
  });
  let said = '';
  server.stdout.on('data', (text) => (said += text));
  await expect.poll(() => said).toContain('Yardmaster is ready');
  await shell(submit!, 3);

  const [diff, approve] = review!.trim().split('\n');
  expect(await shell(diff!)).toContain('+done');
  const terminal = atTerminal(approve!.split(' ').slice(1), { cwd: shop.dir, env });
  await terminal.answer('Approve', 'y');
  expect((await terminal.ended()).code).toBe(0);
  await shell(take!);
  expect(shop.commitsOf('first')).toEqual([shop.head]);
});
