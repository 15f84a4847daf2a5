import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseConfig } from '../../client/config.js';
import { NEXT_STATUS } from '../../core/status.js';
import { VERSION } from '../../core/version.js';

it("the manual's table of states is the one that the code follows", () => {
  const states = readFileSync(new URL('../../docs/lifecycle.md', import.meta.url), 'utf8').split('## ')[1]!;
  const rows = [...states.matchAll(/^\| `([\w-]+)` .*\|(.*)\|$/gm)].map(([, from, to]) => [
    from,
    to!.match(/[\w-]+/g) ?? [],
  ]);
  expect(Object.fromEntries(rows)).toEqual(NEXT_STATUS);
});

it('each of the 14 invariants names a test that exists', () => {
  const table = readFileSync(new URL('../../docs/architecture.md', import.meta.url), 'utf8').split('## Invariants')[1]!;
  const rows = [...table.matchAll(/^\| (\d+) .*\| `(.*)` *\| (.*?) *\|$/gm)];
  expect(new Set(rows.map(([, number]) => number)).size).toBe(14);
  for (const [, , file, title] of rows)
    expect(readFileSync(new URL(`../${file}`, import.meta.url), 'utf8')).toContain(title);
});

it('the version that workers compare is that of the package', () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')).version);
});

it.each(['overnight'])('the configuration in docs/%s.md is valid', (page) => {
  const [, yaml] = /```yaml\n([^]*?)```/.exec(readFileSync(new URL(`../../docs/${page}.md`, import.meta.url), 'utf8'))!;
  expect(Object.keys(parseConfig(yaml!, '/project/yardmaster.yaml').agents)).not.toEqual([]);
});
