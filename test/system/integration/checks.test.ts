import { describe, expect, it } from 'vitest';
import { sharedPool } from '../../support/pool.js';

const CHECK = '#!/bin/sh\ngrep -q fixed app.txt || { echo "app.txt is still broken"; exit 1; }\n';
const files = {
  'check.sh': CHECK,
  'app.txt': 'broken\n',
  '.gitignore': 'local.txt\n',
  'test/app.test.js': "it('works');\nit('scales');\n",
};
const pool = sharedPool(
  {
    agents: { alpha: { capacity: 4, env: { TOKEN: 'env:FLEET_TOKEN', PIN: 'env:FLEET_PIN' } } },
    repos: {
      strict: { files, checks: ['./check.sh'], approval: 'risky' },
      picky: { files, checks: ['test "$(cat app.txt)" = broken || ./check.sh'] },
      needy: { files, checks: ['cat local.txt'], reworkRounds: 0 },
      loose: { approval: 'never', protected: ['.github/**'] },
      untested: { approval: 'never', checks: [] },
      prepared: {
        setup: 'echo made > built.txt; echo touched >> README.md',
        checks: ['test -f built.txt'],
        approval: 'never',
      },
      unprepared: { setup: 'echo no network; exit 3' },
      slow: { checks: ['sleep 600'], checkTimeout: '200ms', reworkRounds: 0 },
    },
  },
  { FLEET_TOKEN: 'a-key-of-the-fleet', FLEET_PIN: 'hunter2' },
);

describe('checks', () => {
  it('gives each round the failure text, and asks a person after the last', async () => {
    const task = await pool.submit({ repo: 'picky' }, { sh: 'date +%N >> app.txt' });
    const escalated = await task.wait();
    expect(escalated).toMatchObject({
      status: 'escalated',
      error: { code: 'checks_failed' },
      gate: { kind: 'escalation' },
    });
    const feedback = pool.records('start', task.id).map(({ request }) => request.feedback);
    expect(feedback).toEqual([null, expect.stringContaining('still broken'), expect.stringContaining('still broken')]);
    await expect(task.approve({ digest: escalated.gate!.digest })).rejects.toMatchObject({ code: 'wrong_decision' });
  });

  it('shows edited checks and removed tests at the gate', async () => {
    const write = { 'check.sh': '#!/bin/sh\nexit 0\n', 'test/app.test.js': "it('works');\n" };
    const task = await pool.submit({ repo: 'strict' }, { write });
    const gate = await task.waitForGate();
    expect(gate).toMatchObject({ kind: 'approval', risk: 'medium' });
    expect(gate.reason).toContain('checks depend on: check.sh');
    expect(gate.reason).toContain('tests in: test/app.test.js');
  });

  it('takes the checks from the policy, not from the repository', async () => {
    const task = await pool.submit(
      { repo: 'strict' },
      { write: { 'yardmaster.yaml': 'repos: { strict: { checks: ["true"] } }' } },
    );
    expect((await task.wait()).evidence?.checks).toMatchObject([{ command: './check.sh', passed: false }]);
  });

  it('runs on a clean checkout, where an ignored file does not exist', async () => {
    const task = await pool.submit({ repo: 'needy' }, { write: { 'local.txt': 'needed', 'app.txt': 'fixed' } });
    const { status, evidence } = await task.wait();
    expect(status).toBe('escalated');
    expect(evidence?.checks[0]?.output).toContain('local.txt: No such file');
  });

  it('fails a check that runs past its time', async () => {
    const task = await pool.submit({ repo: 'slow' }, { write: { 'a.txt': 'a' } });
    expect((await task.wait()).error?.message).toContain('stopped at checkTimeout');
  });

  it('runs setup for the agent and the checks, and commits nothing that it made', async () => {
    const task = await pool.submit({ repo: 'prepared' }, { write: { 'a.txt': 'a' } });
    const { status, evidence } = await task.result();
    expect(status).toBe('succeeded');
    expect(pool.records('start', task.id)[0]?.files).toContain('built.txt');
    expect(evidence?.files.map(({ path }) => path)).toEqual(['a.txt']);
  });

  it('starts no agent when setup fails', async () => {
    const task = await pool.submit({ repo: 'unprepared' });
    await expect.poll(async () => (await task.show()).waitingFor).toContain('repository unprepared to work again');
    await task.cancel();
    const { attempts } = await task.result();
    expect(attempts[0]?.error).toMatchObject({ code: 'setup_failed', message: expect.stringContaining('no network') });
    expect(pool.records('start', task.id)).toEqual([]);
  });
});

describe('review', () => {
  it('sends an empty change back', async () => {
    const task = await pool.submit({ repo: 'loose' }, {}, { write: { 'second.txt': 'x' } });
    expect((await task.result()).status).toBe('succeeded');
    expect(pool.records('start', task.id)[1]?.request.feedback).toContain('Nothing was changed');
  });

  it.each([
    [
      'a token',
      `echo "// secretlint-disable" > key.js; echo "const key = 'ghp_$(printf 'Ab3%.0s' $(seq 12))'" >> key.js`,
      'ghp_Ab3',
    ],
    ["the agent's own key", 'printf "\\0$TOKEN" > key.js', 'a-key-of-the-fleet'],
  ])('sends back a change that holds %s, and keeps it out of the history', async (_, sh, secret) => {
    const task = await pool.submit({ repo: 'loose' }, { sh }, { sh: 'rm key.js; date +%N > clean.txt' });
    const ended = await task.result();
    expect(ended.status).toBe('succeeded');
    expect(pool.records('start', task.id)[1]?.request.feedback).toContain('looks like a secret: key.js');
    expect(pool.repo('loose').git('log', '--patch', '--text', 'main') + JSON.stringify(ended)).not.toContain(secret);
  });

  it('asks a person about a secret that is so short that it may be a word', async () => {
    const task = await pool.submit({ repo: 'loose' }, { sh: 'echo "pin=$PIN" > settings' });
    await task.waitForGate();
    expect((await task.show()).evidence?.findings).toMatchObject([
      { rule: 'short_secret', message: expect.stringContaining('settings') },
    ]);
  });

  it.each([
    ['loose', '.github/workflows/ci.yml', 'protected paths: .github/workflows/ci.yml'],
    ['untested', 'a.txt', 'has no checks'],
  ])('asks a person in %s about %s, although approval is never', async (repo, path, reason) => {
    const task = await pool.submit({ repo }, { write: { [path]: 'x' } });
    expect(await task.waitForGate()).toMatchObject({
      kind: 'approval',
      risk: 'high',
      reason: expect.stringContaining(reason),
    });
  });
});
