/** A person hears the agent, answers it, gives it notes and takes over, through the CLI. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCli } from '../../support/cli.js';
import { sharedPool } from '../../support/pool.js';
import { gitIn, Repo } from '../../support/repo.js';

const pool = sharedPool({
  agents: { alpha: { capacity: 4 } },
  escalation: { timeout: '1h' },
  repos: {
    shop: { files: { 'a.txt': '1\n2\n3\n4\n5\n6\n' } },
    auto: { approval: 'never' },
    taken: {},
    linear: {},
    noisy: { checks: [1, 2, 3, 4, 5, 6, 7, 8].map((check) => `test ! -e broken || { seq ${check} 5000; false; }`) },
    checked: { approval: 'never', checks: ['test ! -e broken'] },
  },
});
const edit = (file: string, reply = {}) => ({ write: { [file]: 'new\n' }, reply });
const feedbackOf = (id: string) => pool.records('start', id).map(({ request }) => request.feedback);

it("keeps a person's notes, however long the checks' output is", async () => {
  const task = await pool.submit({ repo: 'noisy' }, edit('one'), edit('two'), edit('broken'), { sh: 'rm broken' });
  const notes = ['First', 'Second'].map((word) => `${word} ${'x'.repeat(7900)}`);
  for (const note of notes) await task.rework({ ...(await task.waitForGate()), note });
  await task.waitForGate();
  const feedback = feedbackOf(task.id)[3];
  expect([feedback.length > 24_000, notes.every((note) => feedback.includes(note))]).toEqual([true, true]);
});

describe("an agent's account", () => {
  it('is at the gate, in the transcript and in the commit, as text', async () => {
    const summary = 'Added b.\u001b[2J\nGate\n  Fixes #7';
    const task = await pool.submit({ repo: 'shop' }, edit('b.txt', { summary, costUsd: 0.25 }));
    const { digest, risk } = await task.waitForGate();
    expect([risk, (await task.show()).summary]).toEqual(['low', summary]);
    expect((await pool.cli('show', task.id)).stdout).toContain(
      "In the agent's words\n  │ Added b.\\u001b[2J\n  │ Gate\n",
    );
    expect((await pool.cli('transcript', task.id)).stdout).toMatch(
      /said +Added b.\\u001b\[2J\n +│ Gate\n.*\n +spent +\$0.25\n$/,
    );
    await task.approve({ digest });
    await task.result();
    expect(pool.repo('shop').git('log', '-1', '--format=%b')).toMatch(
      /^In the agent's words:\n> Added b.*\n> Gate\n> Fixes - #7\n\nYardmaster-Task/,
    );
  });

  it.each([{ outcome: 'unfinished' }, { summary: 'I did only half. Should it be A or B?' }])(
    'keeps unfinished work from landing unseen: %j',
    async (reply) => {
      const task = await pool.submit({ repo: 'auto' }, edit('half.txt', reply));
      expect(await task.waitForGate()).toMatchObject({ kind: 'approval', risk: 'high' });
    },
  );

  it('that calls the work unfinished outlasts an automatic rework', async () => {
    const half = { write: { 'half.txt': '1', broken: '1' }, reply: { outcome: 'unfinished' } };
    const task = await pool.submit({ repo: 'checked' }, half, { sh: 'rm broken' });
    expect(await task.waitForGate()).toMatchObject({ kind: 'approval', risk: 'high' });
    expect((await task.show()).attempts).toHaveLength(2);
  });

  it('keeps work that stays as it was at a question from landing unseen', async () => {
    const task = await pool.submit(
      { repo: 'auto' },
      edit('parked.txt', { outcome: 'question', question: 'Go on?' }),
      {},
    );
    await task.wait();
    await pool.cli('answer', task.id, 'no');
    expect((await task.waitUntil(({ gate }) => gate?.kind === 'approval')).gate?.risk).toBe('high');
  });

  it.each([{ outcome: 'declined' }, {}])('that declines reaches a person after one attempt: %j', async (outcome) => {
    const task = await pool.submit(
      { repo: 'shop' },
      { reply: { ...outcome, summary: 'This is already done, in a.txt' } },
    );
    expect(await task.wait()).toMatchObject({
      error: { code: 'declined', message: 'This is already done, in a.txt' },
      attempts: [{}],
    });
  });
});

it('a question keeps the work, spends no round, outlasts a bulk retry, and is answered', async () => {
  const asks = edit('q.txt', {
    outcome: 'question',
    question: 'Keep the old route?',
    options: ['yes', 'no'],
    summary: 'Began.',
  });
  const task = await pool.submit({ repo: 'auto', labels: ['asks'] }, asks, edit('r.txt'));
  expect((await task.wait()).question).toEqual({ text: 'Keep the old route?', options: ['yes', 'no'] });
  await expect.poll(async () => (await pool.agent('alpha')).tasks).not.toContain(task.id);
  expect((await pool.cli('retry', '--label', 'asks')).stderr).toContain('has a question');
  expect((await pool.cli('tell', task.id, 'yes')).stderr).toContain('Use answer');
  expect((await pool.cli('answer', task.id, 'yes')).code).toBe(0);

  expect(await task.result()).toMatchObject({
    status: 'succeeded',
    question: null,
    evidence: { files: [{ path: 'q.txt' }, { path: 'r.txt' }] },
  });
  const [first, second] = pool.records('start', task.id).map(({ request }) => request);
  expect(second).toMatchObject({
    feedback: expect.stringMatching(/Keep the old route\?\n.* answers: yes/),
    plan: { round: 1, summary: 'Began.' },
  });
  expect(second?.idempotencyKey).not.toBe(first?.idempotencyKey);
});

it('a comment reaches the agent with the code at its line', async () => {
  const task = await pool.submit({ repo: 'shop' }, { sh: 'sed -i s/4/four/ a.txt' }, edit('c.txt'));
  const { digest } = await task.waitForGate();
  expect((await pool.cli('rework', task.id, '--comment', 'a.txt=x')).stderr).toContain('PATH:LINE=TEXT');
  await pool.cli('rework', task.id, '--comment', 'a.txt:4=Use a=digit', '--comment', 'gone.txt:1=Bring it back');
  await task.waitUntil(({ gate }) => gate !== null && gate.digest !== digest);
  expect(feedbackOf(task.id)[1]).toMatch(
    /on a.txt:4: Use a=digit\n {2}2 \| 2\n {2}3 \| 3\n> 4 \| four\n[^]*on gone.txt:1: Bring it back$/,
  );
});

it('a note reaches a task that waits, and one that runs, at no cost in attempts', async () => {
  const task = await pool.submit({ repo: 'auto', delay: '1h' }, { ...edit('t.txt'), hold: 'never' }, edit('u.txt'));
  await pool.cli('tell', task.id, 'Before');
  await task.reschedule({ scheduledAt: 'now' });
  await pool.held(task);
  await pool.cli('tell', task.id, 'During');
  const { attempts, evidence } = await task.result();
  expect(feedbackOf(task.id)).toEqual([
    expect.stringMatching(/says: Before$/),
    expect.stringMatching(/Before[^]*During$/),
  ]);
  expect([attempts.map(({ counted }) => counted), evidence?.stat.files]).toEqual([[false, false], 2]);
  expect((await pool.cli('tell', task.id, 'After')).stderr).toContain('has ended');
});

describe('taking over', () => {
  const commitIn = (dir: string, line: string) => {
    gitIn(dir, '-c', `alias.edit=!echo '${line}' >> mine.txt && git add -A`, 'edit');
    gitIn(dir, 'commit', '--author', 'Ada <ada@example.com>', '-qm', 'Mend a word');
  };

  it("lands both changes under a new digest, with the person's commit as it is", async () => {
    const [repo, dir] = [pool.repo('taken'), join(pool.dir, 'mine')];
    const task = await pool.submit({ repo: 'taken' }, edit('theirs.txt'));
    const old = await task.waitForGate();
    expect((await pool.cli('checkout', task.id, dir)).code).toBe(0);
    expect((await pool.cli('amend', task.id, dir)).stderr).toContain('Commit your change first');
    commitIn(dir, 'mine');
    expect((await pool.cli('amend', task.id, dir)).code).toBe(0);
    const { gate, evidence } = await task.waitUntil((one) => one.gate !== null && one.gate.digest !== old.digest);
    expect([evidence?.commit, evidence?.stat.files, repo.refs]).toEqual([
      gitIn(dir, 'rev-parse', 'HEAD'),
      2,
      ['refs/heads/main'],
    ]);
    await expect(task.approve({ digest: old.digest })).rejects.toMatchObject({ code: 'stale_digest' });
    await task.approve({ digest: gate!.digest });
    expect((await task.result()).attempts).toHaveLength(1);
    expect(repo.git('log', '-2', '--format=%an', '--name-only')).toBe('Ada\n\nmine.txt\nYardmaster\n\ntheirs.txt');
  });

  it("runs no hook of the agent's, keeps a question open while it refuses, and gates what it takes", async () => {
    const dir = join(pool.dir, 'hooked');
    const sh = `mkdir .githooks; printf '#!/bin/sh\\ntouch ran' > .githooks/post-checkout; chmod +x .githooks/*`;
    const task = await pool.submit({ repo: 'auto' }, { sh, reply: { outcome: 'question', question: 'So?' } });
    let { gate } = await task.wait();
    const amendWith = async (message: string) => {
      gitIn(dir, 'commit', '--amend', '--author', 'Ada <ada@example.com>', '-qm', message);
      await pool.cli('amend', task.id, dir);
      const view = await task.waitUntil((one) => one.gate !== null && one.gate.digest !== gate?.digest);
      gate = view.gate;
      return view;
    };
    writeFileSync(join(pool.dir, 'gitconfig'), '[core]\nhooksPath = .githooks\n');
    const env = { ...pool.env, GIT_CONFIG_GLOBAL: join(pool.dir, 'gitconfig') };
    await runCli(['checkout', task.id, dir], { cwd: pool.dir, env });
    expect(['.githooks/post-checkout', 'ran'].map((name) => existsSync(join(dir, name)))).toEqual([true, false]);

    for (const [message, why] of [
      [`Use ghp_${'a1B2'.repeat(9)}`, 'secret in its message'],
      ['Mend\n\nYardmaster-Approved: 1', 'trailer'],
    ] as const)
      expect(await amendWith(message)).toMatchObject({
        question: { text: 'So?' },
        gate: { asks: true },
        error: { message: expect.stringContaining(why) },
      });
    gitIn(dir, 'mv', '.githooks/post-checkout', 'plain.txt');
    expect(await amendWith('All mine')).toMatchObject({ question: null, gate: { kind: 'approval' } });

    await pool.cli('rework', task.id, '--note', 'Once more');
    const { work } = await task.waitUntil(({ status }) => status === 'escalated');
    await pool.cli('checkout', task.id, join(pool.dir, 'reworked'));
    expect(gitIn(join(pool.dir, 'reworked'), 'log', '-1', '--format=%b', work!.commit)).toContain(
      'Co-authored-by: Ada',
    );
  });

  it('works in a repository with none of the history, refuses a secret, and names the person in a replay', async () => {
    const [repo, other] = [pool.repo('linear'), new Repo(join(pool.dir, 'other'), { unrelated: '' })];
    repo.git('config', 'merge.ff', 'only');
    mkdirSync(join(pool.dir, 'light'));
    pool.configure({ dataDir: '../data' }, 'light/yardmaster.yaml');
    const cli = (...args: string[]) =>
      runCli([...args, '--config', join(pool.dir, 'light/yardmaster.yaml')], { cwd: other.dir, env: pool.env });
    const task = await pool.submit({ id: 'far', repo: 'linear' }, edit('theirs.txt'));
    const first = await task.waitForGate();
    expect((await cli('checkout', 'far')).stdout).toContain('git switch yardmaster-work/far');
    expect((await cli('amend', 'far')).stderr).toContain('does not build on');
    other.git('switch', 'yardmaster-work/far');
    commitIn(other.dir, `ghp_${'a1B2'.repeat(9)}`);
    await cli('amend', 'far');
    const { gate: again } = await task.waitUntil(({ gate }) => gate !== null && gate.digest !== first.digest);
    expect(again).toMatchObject({ kind: 'approval', reason: expect.stringContaining('secret, in mine.txt') });

    other.git('reset', '--hard', 'HEAD~');
    commitIn(other.dir, 'mine');
    await cli('amend', 'far');
    const { gate } = await task.waitUntil((one) => one.gate !== null && one.gate.digest !== again?.digest);
    repo.commit({ meanwhile: '' });
    await task.approve({ digest: gate!.digest });
    await task.result();
    expect(repo.git('log', '-1', '--format=%b', '--name-only')).toMatch(
      /Task: far[^]*Co-authored-by: Ada[^]*mine.txt\ntheirs.txt$/,
    );
  });
});
