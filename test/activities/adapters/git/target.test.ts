import { mkdtempSync, readlinkSync, rmSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Clone } from '../../../../activities/adapters/git/clone.js';
import { compareAndSwap } from '../../../../activities/adapters/git/target.js';
import { parseConfig } from '../../../../client/config/config.js';
import { Repo } from '../../../support/repo.js';

it('of several workers that push to a checked-out branch at once, one wins and the working tree stays clean', async () => {
  const dir = mkdtempSync(join(tmpdir(), "yardmaster-it's here-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const repo = new Repo(join(dir, 'shop'));
  const base = repo.head;
  const config = JSON.stringify({ agents: { a: { kind: 'codex' } }, repos: { shop: { url: './shop' } } });
  const settings = parseConfig(config, join(dir, 'yardmaster.yaml')).repos.shop!;
  const rivals = [];
  for (const name of ['a', 'b', 'c']) {
    const clone = new Clone(join(dir, `${name}.git`), 'default', settings);
    repo.commit({ [`${name}.txt`]: name });
    rivals.push({ clone, commit: await clone.fetchBranch('main') });
    repo.git('reset', '--hard', base);
  }
  // The hook keeps each push open between its look at the ref and its write.
  repo.write({ '.git/hooks/pre-receive': '#!/bin/sh\nsleep 0.$(( $$ % 4 + 2 ))\n' });

  const refusals = await Promise.all(
    rivals.map(({ clone, commit }) => compareAndSwap(clone, 'main', base, { commit, base })),
  );
  expect(refusals.filter(Boolean)).toEqual([
    expect.stringContaining('stale info'),
    expect.stringContaining('stale info'),
  ]);
  expect(repo.git('status', '--porcelain')).toBe('');
});

it("keeps edits that are newer than the remote's when it takes an undelivered task's refs off that", async () => {
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-release-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const repo = new Repo(join(dir, 'shop'));
  const config = JSON.stringify({
    agents: { a: { kind: 'codex' } },
    repos: { shop: { url: './shop', shareWork: true } },
  });
  const clone = new Clone(join(dir, 'own.git'), 'p', parseConfig(config, join(dir, 'yardmaster.yaml')).repos.shop!);
  const base = await clone.fetchBranch('main');
  const save = async (key: string, message: string) =>
    clone.keep('t', {
      key,
      base,
      commit: await clone.commits.write({ tree: `${base}^{tree}`, parents: [base], message }),
    });
  await clone.run(['config', 'fetch.prune', 'true']);
  await clone.share('t', await save('1', 'Older'));
  const kept = [await save('1', 'Newer'), await save('2', 'Never shared')];

  await clone.release('t', false);
  expect(repo.refs).toEqual(['refs/heads/main']);
  expect([await clone.findWork('t', '1'), await clone.findWork('t', '2')]).toEqual(kept);
});

it("gives many first attempts at once the attributes of the user's checkout", async () => {
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-attributes-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const repo = new Repo(join(dir, 'shop'));
  const config = JSON.stringify({ agents: { a: { kind: 'codex' } }, repos: { shop: { url: './shop' } } });
  const clone = new Clone(join(dir, 'own.git'), 'p', parseConfig(config, join(dir, 'yardmaster.yaml')).repos.shop!);
  await clone.user();
  const link = join(clone.dir, 'info/attributes');
  for (let round = 0; round < 100; round++) {
    rmSync(link);
    // Each begins one look at the disk later than the last.
    const attempts = Array.from({ length: 8 }, async (_, index) => {
      for (let look = 0; look < index; look++) await stat(dir);
      await clone['linkAttributes']();
      return readlinkSync(link);
    });
    expect(new Set(await Promise.all(attempts))).toEqual(new Set([join(repo.dir, '.git/info/attributes')]));
  }
});
