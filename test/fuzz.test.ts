/** Each parser gives an answer or a clear error, whatever it is given. FUZZ_RUNS and FUZZ_SEED make a longer search. */
import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { claudeCode } from '../core/agents/claude-code.js';
import { codex } from '../core/agents/codex.js';
import { opencode } from '../core/agents/opencode.js';
import { conclude, readLine } from '../activities/adapters/agents/program.js';
import type { Dialect } from '../core/agents/dialect.js';
import { withReply } from '../activities/adapters/agents/reply.js';
import { charge } from '../activities/adapters/metrics/access-log.js';
import { parseConfig } from '../client/config/config.js';
import { checkDrafts } from '../client/tasks/drafts.js';
import { readTaskFile } from '../client/import/task-file.js';
import { readPatch } from '../console/page/diff/patch.js';
import { NO_REPETITION, repeat } from '../core/task/attempt.js';
import { OUTCOMES } from '../core/agents/report.js';
import { commonOpening } from '../core/scheduling/calendar.js';
import { compileCron } from '../core/scheduling/cron.js';
import { durationFault, LONGEST_MS, toMs } from '../core/util/duration.js';
import { InputError } from '../core/util/errors.js';
import { tryParseJson } from '../core/util/json.js';
import { inline } from '../core/util/markdown.js';
import type { TrafficState } from '../core/change/traffic/weights.js';
import { parseWindow } from '../core/scheduling/window.js';
import { backlog } from './support/backlogs.js';
import { blocksOf } from './support/manual.js';

const NOW_MS = Date.UTC(2030, 2, 30);
const MAX_KILOBYTES = 2 ** 20;
const RECORDINGS = new URL('fixtures/agent-output/', import.meta.url);
const recordingsOf = (program: string) =>
  readdirSync(RECORDINGS).flatMap((name) =>
    name.startsWith(program) ? readFileSync(new URL(name, RECORDINGS), 'utf8') : [],
  );

const isAmount = (value: number | null | undefined) =>
  value === undefined || value === null || (value >= 0 && value <= 8e15);

function agentOutput(dialect: Dialect) {
  return (text: string) => {
    const transcript = { acted: false };
    for (const line of text.split('\n')) readLine(dialect, transcript, line, NOW_MS);
    const report = conclude(
      transcript,
      { code: 0, signal: null, stopped: false, output: '', stderr: '' },
      false,
      NOW_MS,
    );
    expect(OUTCOMES).toContain(report.outcome);
    expect([report.usd, report.tokens, report.retryAfterMs].filter((value) => !isAmount(value))).toEqual([]);
    if (report.error) inline(repeat(NO_REPETITION, report.error).signature);
  };
}

const imported = (name: string) => (text: string) =>
  void checkDrafts(readTaskFile(Buffer.from(text), name), undefined, undefined, '');

const PARSERS: Record<string, [samples: string[], parse: (text: string) => void]> = {
  durations: [
    ['1h30m', '1.5d 20ms'],
    (text) => expect(durationFault(text) !== undefined || (toMs(text) >= 0 && toMs(text) <= LONGEST_MS)).toBe(true),
  ],
  windows: [
    ['Mon-Fri 08:00-18:00 Europe/Paris', 'Sat,Sun 22:00-02:30 UTC'],
    (text) => {
      const window = parseWindow(text);
      if (typeof window !== 'string') expect(commonOpening([text], NOW_MS)?.closesAtMs).toBeGreaterThan(NOW_MS);
    },
  ],
  cron: [['30 2 * * 1-5', '*/5 0-3 1,15 JAN *'], (text) => void compileCron(text, 'UTC', NOW_MS)],
  'access logs': [
    ['{"generation":"g","addresses":"a:1, a:1 : shop","statuses":"502, 200 : -","seconds":"0.001, 1.5 : 2"}'],
    (text) => {
      const counts = { a: { requests: 0, errors: 0, times: {} } };
      charge(
        text,
        { generation: 'g', backends: { a: { address: 'a:1', weight: 1 } } } as unknown as TrafficState,
        counts,
      );
      expect(counts.a.errors).toBeLessThanOrEqual(counts.a.requests);
      expect(Object.keys(counts.a.times).filter((ms) => !Number.isFinite(Number(ms)))).toEqual([]);
    },
  ],
  'Claude Code': [recordingsOf('claude'), agentOutput(claudeCode)],
  Codex: [recordingsOf('codex'), agentOutput(codex)],
  opencode: [recordingsOf('opencode'), agentOutput(opencode)],
  replies: [
    ['{"result":{"sent":[3]},"costUsd":0.02,"tokens":12,"outcome":"throttled","retryAfter":"5m"}'],
    (text) => expect(OUTCOMES).toContain(withReply({ outcome: 'succeeded' }, tryParseJson(text)).outcome),
  ],
  tables: [['Issue key,Summary,Labels,payload.n,delay\nA-1,"Fix, it","a;b",1,5m\nA-2,Test,,2,\n'], imported('t.csv')],
  JSON: [
    [...blocksOf('docs/reference/tasks.md', 'jsonl'), '{"tasks":[{"type":"a","payload":{"n":[1]}}]}'],
    imported('t.json'),
  ],
  YAML: [
    ['tasks:\n  - &a { id: a, prompt: Fix }\n  - <<: *a\n    id: b\n    after: [a]\n---\ntype: b\n'],
    imported('t.yaml'),
  ],
  checklists: [
    [
      backlog('checklist.md'),
      '## Cart\n- Totals\n  1. [ ] Round\n     - [x] Once\n```\n- [ ] No\n```\n<!--\n-->\n* [-] Old\n',
    ],
    imported('t.md'),
  ],
  'Markdown tables': [
    [backlog('table.md'), 'Next\n---\nTask | Status\n:-- | --:\na \\| b<br>c | To do\n'],
    imported('t.md'),
  ],
  "trackers' tables": [[backlog('jira-with-done.csv'), backlog('linear.csv')], imported('t.csv')],
  "trackers' JSON": [['github-rest.json', 'trello.json', '../jira-rest.json'].map(backlog), imported('t.json')],
  configurations: [
    blocksOf('docs/reference/configuration.md', 'yaml'),
    (text) => void parseConfig(text, '/project/yardmaster.yaml'),
  ],
  patches: [['diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1 @@\n-a\n+b\n c\n'], (text) => void readPatch(text)],
};

const PIECES = [
  ...'{}[]"\',;:-*/&!|>#. \t\n\r\0\\\ud800'.split(''),
  ...'null true 0 -1 1e999 99999999999999999999 __proto__ constructor *a'.split(' '),
];

const edit = fc.record({
  at: fc.nat(),
  cut: fc.nat(12),
  piece: fc.oneof(fc.constantFrom(...PIECES), fc.string({ unit: 'binary', maxLength: 4 })),
  /** Keeps the text well formed, so that what lies behind its syntax is reached too. */
  isValue: fc.boolean(),
});

function mutated(sample: string, { at, cut, piece, isValue }: typeof edit extends fc.Arbitrary<infer T> ? T : never) {
  const values = isValue ? [...sample.matchAll(/(?<=: ?)("[^"\n]*"|[\w.]+)|\d+/g)] : [];
  const value = values.at(at % values.length);
  const [index, length] = value ? [value.index, value[0].length] : [at % (sample.length + 1), cut];
  return sample.slice(0, index) + piece + sample.slice(index + length);
}

describe.each(Object.entries(PARSERS))('the parser of %s', (_, [samples, parse]) => {
  function survives(text: string) {
    try {
      parse(text);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  const search = (runs: number) => ({
    seed: Number(process.env.FUZZ_SEED ?? 10),
    numRuns: runs * Number(process.env.FUZZ_RUNS ?? 1),
  });

  it('takes its samples, and survives changes to them', () => {
    for (const sample of samples) expect(() => parse(sample)).not.toThrow();
    const edits = fc.array(edit, { minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(fc.constantFrom(...samples), edits, (sample, all) => survives(all.reduce(mutated, sample))),
      search(300),
    );
  });

  it('survives each piece when that is repeated 50,000 times, in bounded memory', () => {
    const places = fc.sample(edit, { ...search(0), numRuns: PIECES.length });
    for (const [index, piece] of PIECES.entries())
      survives(
        mutated(samples[index % samples.length]!, { ...places[index]!, piece: piece.slice(0, 2).repeat(50_000) }),
      );
    expect(process.resourceUsage().maxRSS).toBeLessThan(MAX_KILOBYTES);
  });
});
