import { existsSync, readFileSync } from 'node:fs';
import type { CommandUnknownOpts } from '@commander-js/extra-typings';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { createProgram } from '../cli/program.js';
import { parseConfig } from '../client/config/config.js';
import { VERSION } from '../core/protocol/version.js';
import { referencePages } from '../scripts/reference/index.mjs';
import { blocksOf, PAGES, ROOT, textOf } from './support/manual.js';

it('the reference is what the code gives; if not, run npm run reference', async () => {
  for (const [page, text] of Object.entries(await referencePages())) expect(textOf(page), page).toBe(text);
});

it('each of the 14 invariants names a test that exists', () => {
  const table = textOf('docs/architecture.md').split('## Invariants')[1]!;
  const rows = [...table.matchAll(/^\| (\d+) .*\| `(.*)` *\| (.*?) *\|$/gm)];
  expect(new Set(rows.map(([, number]) => number)).size).toBe(14);
  for (const [, , file, title] of rows) expect(textOf(file!)).toContain(title);
});

it('the version that workers compare is that of the package', () => {
  expect(VERSION).toBe(JSON.parse(textOf('package.json')).version);
});

describe.each(PAGES)('%s', (page) => {
  it('has only configurations that are valid', () => {
    for (const block of blocksOf(page, 'yaml')) {
      const key = `ed25519:${'A'.repeat(43)}`;
      const part = parse(block.replace('ed25519:…', key).replace('ed25519:…', key.replace('AAA', 'BBB')));
      // One block gives a key of the traffic target that an earlier one has.
      const whole = part.metrics
        ? { traffic: { checkout: { ...parse(blocksOf(page, 'yaml')[0]!).traffic.checkout, ...part } } }
        : part;
      expect(
        () => parseConfig(JSON.stringify({ agents: { any: { kind: 'codex' } }, ...whole }), '/y.yaml'),
        block,
      ).not.toThrow();
    }
  });

  it('names only commands and flags that exist', () => {
    const lines = [...textOf(page).matchAll(/(?:^|[`(|$] ?|control )yardmaster ([a-z][^`#\n)]*)/gm)];
    for (const [, line] of lines) {
      const words = line!.replace(/"[^"]*"/g, '""').split(' ');
      const program: CommandUnknownOpts = createProgram();
      const inner = (outer: CommandUnknownOpts | undefined, word?: string) =>
        outer?.commands.find((one) => one.name() === word);
      const command = inner(inner(program, words[0]), words[1]) ?? inner(program, words[0]);
      const known = [...program.options, ...(command?.options ?? [])].map(({ long }) => long);
      expect(
        [command?.commands, words.filter((word) => /^--\w/.test(word) && word !== '--help' && !known.includes(word))],
        line,
      ).toEqual([[], []]);
    }
  });
});

describe.each([...PAGES, 'CHANGELOG.md'])('%s', (page) => {
  it('links only to files and headings that exist', () => {
    for (const [, path = '', anchor] of textOf(page).matchAll(/\]\((?!https?:)([^)#]+)?(?:#([^)]+))?\)/g)) {
      const target = new URL(path, new URL(page, ROOT));
      expect(existsSync(target), path).toBe(true);
      if (anchor === undefined) continue;
      const headings = readFileSync(target, 'utf8').match(/(?<=^#+ ).*/gm)!;
      expect(
        headings.map((text) =>
          text
            .toLowerCase()
            .replace(/[^\w -]/g, '')
            .replaceAll(' ', '-'),
        ),
      ).toContain(anchor);
    }
  });
});

it.each(PAGES)('%s names only files of the source that exist', (page) => {
  const paths = textOf(page).match(
    /(?<=`)(cli|console|workers|client|activities|workflows|ledger|core|test)\/[\w./-]*(?=`)/g,
  );
  expect((paths ?? []).filter((path) => !existsSync(new URL(path, ROOT)))).toEqual([]);
});
