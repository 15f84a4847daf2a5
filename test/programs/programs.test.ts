/** The real Codex and Claude Code, at pinned versions, with a dummy key, an empty HOME and a scripted model. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { cacheDir } from '../../workers/temporal-cli.js';
import { scriptedModel } from '../support/model.js';
import { idlePool, type TestPool } from '../support/pool.js';

const PINNED = { '@openai/codex': '0.177.3', '@anthropic-ai/claude-code': '2.1.358' };
const SCRATCH = join(cacheDir(), `test-programs-${Object.values(PINNED).join('-')}`);

beforeAll(() => {
  if (existsSync(join(SCRATCH, 'installed'))) return;
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(join(SCRATCH, 'package.json'), JSON.stringify({ private: true, dependencies: PINNED }));
  execFileSync('npm', ['install', '--ignore-scripts', '--prefix', SCRATCH], { stdio: 'inherit' });
  writeFileSync(join(SCRATCH, 'installed'), '');
});

const PROGRAMS = [
  {
    kind: 'claude-code',
    settings: (_: TestPool, url: string) => ({
      program: join(SCRATCH, `node_modules/@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`),
      model: 'claude-sonnet-4-5',
      args: ['--allowedTools', 'Bash'],
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: 'env:DUMMY_KEY',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    }),
    usd: expect.toSatisfy((usd: number) => usd > 0),
  },
  {
    kind: 'codex',
    settings: (pool: TestPool, url: string) => {
      const home = join(pool.dir, 'codex-home');
      mkdirSync(home);
      const provider = [
        '[model_providers.scripted]',
        'name = "scripted"',
        `base_url = "${url}/v1"`,
        'env_key = "OPENAI_API_KEY"',
        'wire_api = "responses"',
      ];
      const offline = ['check_for_update_on_startup = false', 'analytics.enabled = false', 'features.plugins = false'];
      writeFileSync(join(home, 'config.toml'), ['model_provider = "scripted"', ...offline, ...provider].join('\n'));
      return {
        program: join(SCRATCH, 'node_modules/.bin/codex'),
        model: 'scripted-model',
        env: { CODEX_HOME: home, OPENAI_API_KEY: 'env:DUMMY_KEY' },
      };
    },
    usd: null,
  },
];

describe.each(PROGRAMS)('the real $kind', ({ kind, settings, usd }) => {
  async function poolWith(url: string, more = {}) {
    const pool = await idlePool();
    const shop = { files: { 'a.txt': 'hello\n' }, checks: ['grep -q world a.txt'] };
    pool.configure({ agents: { real: { kind, ownLogin: false, ...settings(pool, url) } }, repos: { shop }, ...more });
    pool.env.DUMMY_KEY = 'dummy-key';
    await pool.start();
    return pool;
  }

  it('takes a task to a merged commit', async () => {
    const model = await scriptedModel({ command: 'echo "hello world" > a.txt' });
    const pool = await poolWith(model.url);
    const task = await pool.yard.submit({ repo: 'shop', prompt: 'Greet the whole world', budget: { usd: 5 } });
    const gate = await task.waitForGate();
    expect(gate).toMatchObject({ kind: 'approval' });
    await task.approve({ digest: gate.digest });

    expect(await task.result()).toMatchObject({
      status: 'succeeded',
      spend: { tokens: 2100, usd },
      evidence: { files: [{ path: 'a.txt' }] },
    });
    expect(pool.repo('shop').git('show', 'main:a.txt')).toBe('hello world');
    expect(model.requests[0]).toMatchObject({
      body: expect.stringContaining('Greet the whole world'),
      key: expect.stringContaining('dummy-key'),
    });
  });

  it('is not left to retry an expired login', async () => {
    const model = await scriptedModel({ status: 401 });
    const pool = await poolWith(model.url, { retry: { attempts: 1 } });
    const task = await pool.yard.submit({ repo: 'shop', prompt: 'Greet the whole world' });
    expect((await task.wait()).attempts).toMatchObject([{ outcome: 'unavailable', error: { code: 'auth' } }]);
    // Left alone, Claude Code asks eleven times and Codex six.
    expect(model.requests.length).toBeLessThan(kind === 'codex' ? 7 : 11);
  });
});
