import { readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseConfig } from '../../client/config/config.js';
import { diffPolicies } from '../../core/change/policy-diff.js';
import { policySchema } from '../../core/schemas/policy.js';

const FILE = '/project/ops/yardmaster.yaml';
const AGENT = 'agents:\n  a: { kind: codex }\n';
const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

describe('the configuration', () => {
  it('needs only agents', () => {
    const config = parseConfig(AGENT, FILE);
    expect(config).toMatchObject({
      pool: 'default',
      server: { port: 7233 },
      retry: { attempts: 3 },
      agents: { a: { capacity: 1, weight: 1 } },
    });
    expect(config.dataDir).not.toContain('/project');
  });

  it.each([
    [
      'agents:\n  a:\n    kind: codex\n    capcity: 2\n',
      ':4:5: agents.a.capcity: unknown key; did you mean "capacity"?',
    ],
    ['agents:\n  a: { kind: gemini }\n', ':2:8: agents.a.kind: an agent needs a kind: one of command'],
    ['agents:\n  a: { kind: command, run: node agent.mjs }\n', 'agents.a.run: must be a list of arguments'],
    ['agents:\n  my agent: { kind: codex }\n', ':2:3: agents.my agent: a name is a letter'],
    ['agents:\n  a: { kind: codex, env: { K: "vault:kv#k" } }\n', 'must be vault:MOUNT/PATH#KEY'],
    ['agents: {}\n', 'needs at least one agent'],
    ['', 'agents: needs at least one agent'],
    [`${AGENT}retry: { initial: 10 }\n`, ':3:10: retry.initial: "10" has no unit'],
    [`${AGENT}retry: { initial: 1h }\n`, 'retry.initial: 1h is longer than retry.max (5m)'],
    [`${AGENT}retry: { max: soon }\n`, 'retry.max: "soon" is not a duration'],
    [`${AGENT}version: 2\n`, 'needs a newer Yardmaster'],
    [`${AGENT}quotas: { big: { concurrency: 1 } }\n`, 'quotas.big: no agent draws on it'],
    [`${AGENT}types: { t: { compensate: undo } }\n`, 'there is no type "undo"'],
    [`${AGENT}types: { t: { resultSchema: { type: objet } } }\n`, 'is not a JSON Schema'],
    [`${AGENT}repos:\n  r: { url: ., branch: "a..b" }\n`, 'not a name that git allows'],
    [`${AGENT}repos:\n  r:\n    url: .\n    protected: [*.lock]\n`, 'needs quotes'],
    [`${AGENT}${AGENT}`, ':3:1: Map keys must be unique'],
  ])('refuses %j, and says where and why', (text, message) => {
    expect(() => parseConfig(text, FILE)).toThrow(message);
    expect(() => parseConfig(text, FILE)).toThrow(FILE);
  });

  it('starts relative paths at the file, and leaves other arguments alone', () => {
    const agents = {
      a: { kind: 'command', run: ['node', './a.mjs', 'src/', '../b'], env: { K: 'file:key' } },
      b: { kind: 'codex', program: 'bin/codex' },
    };
    const repos = { near: { url: '../shop' }, far: { url: 'git@host:shop.git' }, plain: { url: 'file:///srv/shop' } };
    expect(parseConfig(JSON.stringify({ dataDir: 'data', agents, repos }), FILE)).toMatchObject({
      dataDir: '/project/ops/data',
      agents: {
        a: { run: ['node', '/project/ops/a.mjs', 'src/', '/project/b'], env: { K: 'file:/project/ops/key' } },
        b: { program: '/project/ops/bin/codex' },
      },
      repos: { near: { url: '/project/shop' }, far: { url: 'git@host:shop.git' }, plain: { url: 'file:///srv/shop' } },
    });
  });

  it('keeps machine keys out of the policy, which reads back as it was stored', () => {
    const text = (run: string) =>
      `agents: { a: { kind: command, run: [${run}], env: { K: hush } } }\nrepos: { r: { url: ${run} } }`;
    const { policy } = parseConfig(text('uno'), FILE);
    expect(JSON.stringify(policy)).not.toMatch(/hush|uno/);
    expect(diffPolicies(policy, parseConfig(text('two'), FILE).policy)).toEqual([]);
    expect(policySchema.parse(JSON.parse(JSON.stringify(policy)))).toEqual(policy);
  });

  it('accepts the files that ship and the example in the manual, as the JSON Schema for editors does', () => {
    const validate = new Ajv2020({ strict: false, validateFormats: false }).compile(
      JSON.parse(read('dist/yardmaster.schema.json')),
    );
    const manual = /```yaml\n([^]*?)```/.exec(read('docs/reference/configuration.md'))![1]!;
    for (const text of [manual, read('examples/demo/yardmaster.yaml'), read('docker/yardmaster.yaml')]) {
      expect(parseConfig(text, FILE).version).toBe(1);
      expect(validate(parse(text)), JSON.stringify(validate.errors)).toBe(true);
    }
    expect(validate({ agents: { a: { kind: 'codex', capcity: 2 } } })).toBe(false);
  });
});
