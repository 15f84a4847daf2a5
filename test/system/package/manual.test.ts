/** The manual's commands, as they are written, in a shell beside a running pool. */
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, it } from 'vitest';
import { CLI, run } from '../../support/cli.js';
import { startConsole } from '../../support/console.js';
import { blocksOf, PAGES, ROOT } from '../../support/manual.js';
import { idlePool } from '../../support/pool.js';
import { need } from '../../support/programs.js';

/** By page and number, with the reason. `test/manual.test.ts` still checks their commands and flags. */
const NOT_RUN = {
  'README.md 1': 'CI runs npm test, and install.test.ts the demo',
  'docs/deployment.md 1': 'It needs Docker',
  'docs/guides/machines.md 1': 'It needs another machine; see test/system/team/join.test.ts',
  'docs/guides/review.md 2': 'Each line needs its task in another state; see test/system/integration/steering.test.ts',
  'docs/guides/review.md 3': 'The same',
  'docs/guides/traffic.md 1': 'It needs a proxy; see test/system/traffic',
  'docs/guides/traffic.md 2': "It reloads the machine's own nginx",
  'docs/guides/upgrade.md 1': 'It needs a server of its own; see test/system/team/join.test.ts',
};

it("runs the manual's examples", async () => {
  need('curl', 'apt-get install curl');
  const pool = await idlePool();
  const claude = { kind: 'command', run: ['sh', '-c', 'date +%N > work'], capabilities: ['code', 'mail'] };
  const spec = { worker: { name: 'laptop' }, agents: { claude }, repos: { shop: {} }, types: { mail: {} } };
  const { url } = await startConsole(pool, spec);
  const bin = join(pool.dir, 'bin');
  mkdirSync(bin);
  symlinkSync(CLI, join(bin, 'yardmaster'));
  symlinkSync(inject('temporal').cli, join(bin, 'temporal'));
  const env = { ...pool.env, PATH: `${bin}:${pool.env.PATH}` };

  async function shell(script: string, more = {}) {
    const { code, stdout, stderr } = await run('bash', ['-ec', script], { cwd: pool.dir, env, ...more });
    expect(code, `${script}\n${stderr}`).toBe(0);
    return stdout;
  }

  const unrun = new Set(
    PAGES.filter((page) => page !== 'docs/tutorial.md').flatMap((page) =>
      blocksOf(page, 'sh').map((_, index) => `${page} ${index + 1}`),
    ),
  );
  /** `blanks` stand for what a reader would fill in. */
  function scriptOf(page: string, number: number, blanks: Record<string, string> = {}) {
    unrun.delete(`${page} ${number}`);
    const script = blocksOf(page, 'sh')[number - 1]!;
    return Object.entries(blanks).reduce((text, [blank, value]) => text.replaceAll(blank, value), script);
  }
  const example = (...which: Parameters<typeof scriptOf>) => shell(scriptOf(...which));

  expect(await example('docs/security.md', 1)).toContain('Revoked');
  const answers = await example('docs/library.md', 1, { 'http://127.0.0.1:8240': url });
  expect(answers.match(/"id":"digest-52"/g)!.length).toBeGreaterThan(1);
  expect(await example('docs/scheduling.md', 1)).toContain('Europe/Paris');

  const [start, query, signal] = scriptOf('docs/library.md', 2, { default: pool.name }).split(/\n(?=temporal)/);
  const cluster = { env: { ...env, TEMPORAL_ADDRESS: `127.0.0.1:${inject('temporal').port}` } };
  await shell(start!, cluster);
  const { digest } = await pool.yard.task('fix-login').waitForGate();
  expect(await shell(query!, cluster)).toContain(digest);
  await shell(signal!.replace('d…', digest), cluster);
  expect((await pool.yard.task('fix-login').result()).status).toBe('succeeded');

  writeFileSync(
    join(pool.dir, 'jira.csv'),
    'Issue key,Summary,Blocked by\nSHOP-1,Fix the cart,\nSHOP-2,Test it,SHOP-1\n',
  );
  await example('docs/guides/overnight.md', 1);
  await expect.poll(() => pool.yard.gates()).toContainEqual(expect.objectContaining({ id: 'SHOP-1' }));
  expect(
    await example('docs/guides/review.md', 1, { 'yardmaster approve': 'yardmaster approve || test $? = 3' }),
  ).toContain('SHOP-1');
  writeFileSync(join(pool.dir, 'sheet.csv'), 'Ref,What to do,Customer\nR-1,Send the bill,Acme\n');
  writeFileSync(join(bin, 'gh'), `#!/bin/sh\necho '[{"number":7,"title":"Fix the search"}]'`, { mode: 0o755 });
  expect(await example('docs/importing.md', 1, { FILE: 'jira.csv' })).toContain('gh-7');
  expect(await example('docs/importing.md', 2, { 'jira.csv': 'jira.csv --dry-run' })).toContain('R-1');
  expect(await example('docs/planning.md', 2)).toContain('First pass');

  pool.configure({ ...spec, agents: { claude: { ...claude, capacity: 2 } } });
  expect(await example('docs/policy.md', 1)).toContain('A second slot for claude');
  expect(await example('docs/guides/machines.md', 2)).toContain('Resumed laptop');
  pool.configure({ ...spec, agents: { claude: { ...claude, capacity: 3 } } });
  expect(await example('docs/policy.md', 2)).toContain('is being watched');
  const { key } = (await pool.cli('audit', 'verify', '--json')).json();
  await example('docs/security.md', 2, { 'ed25519:…': key });

  const cwd = join(pool.dir, 'planning');
  cpSync(new URL('examples/planning', ROOT), cwd, { recursive: true });
  expect(await shell(scriptOf('docs/planning.md', 1), { cwd })).toContain('one more fast');
  expect([...unrun].toSorted()).toEqual(Object.keys(NOT_RUN));
});
