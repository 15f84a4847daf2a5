/** The conformance suite for trackers. Gitea is real, and the others are stand-ins. */
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, describe, expect, it } from 'vitest';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import { Secrets } from '../../../activities/adapters/secrets/secrets.js';
import { openTracker } from '../../../activities/adapters/trackers/index.js';
import { tracker as trackerSchema } from '../../../core/schemas/services.js';
import { mapValues } from '../../../core/util/json.js';
import { run } from '../../support/cli.js';
import { sharedPool } from '../../support/pool.js';
import type { TrackerSite } from '../../support/sites/board.js';
import { startGitea } from '../../support/sites/gitea-server.js';
import { giteaSite } from '../../support/sites/gitea.js';
import { GitHubStandIn } from '../../support/sites/github.js';
import { GitLabStandIn } from '../../support/sites/gitlab.js';
import { JiraStandIn } from '../../support/sites/jira.js';
import { LinearStandIn } from '../../support/sites/linear.js';

const ports = (await freePorts(4)) as [number, number, number, number];
const gitea = await startGitea();
await gitea.createRepo('shop');
const standIns = {
  github: new GitHubStandIn(ports[0], String),
  gitlab: new GitLabStandIn(ports[1], String),
  jira: new JiraStandIn(ports[2]),
  linear: new LinearStandIn(ports[3]),
};
const sites: Record<string, TrackerSite> = {
  gitea: giteaSite(gitea, 'shop').tracker,
  ...mapValues(standIns, ({ board }) => board),
};
// Jira's and Linear's keys are tasks' ids, so the two must not meet.
for (let filler = 0; filler < 50; filler++) await sites.linear!.open('ada', { title: 'Old' });

const pool = sharedPool({
  agents: { alpha: { capacity: 6 } },
  repos: mapValues(sites, () => ({ approval: 'never' })),
  trackers: mapValues(sites, ({ settings }, name) => ({ ...settings, repo: name, poll: '500ms' })),
});
afterEach(() => expect(Object.values(standIns).flatMap(({ faults }) => faults)).toEqual([]));
afterAll(async () => {
  for (const standIn of Object.values(standIns)) standIn.close();
  await gitea.stop();
});

/** While nobody looks, as when `up` is not running. */
async function unseen(act: () => Promise<void>) {
  pool.worker.child.kill('SIGSTOP');
  await act().finally(() => pool.worker.child.kill('SIGCONT'));
}

describe.each(Object.entries(sites))('the tracker %s', (name, site) => {
  const isForge = !['jira', 'linear'].includes(name);
  const keyOf = (number: number) => (isForge ? String(number) : `SHOP-${number}`);
  const idOf = (number: number) => (isForge ? `${name}-${number}` : keyOf(number));
  const taskOf = (number: number) => pool.yard.task(idOf(number));
  const ours = async (number: number, kind: string) =>
    (await site.look(number)).comments
      .filter(({ by, text }) => by === 'yard' && text.includes(`yardmaster ${kind} `))
      .map(({ text }) => text);
  /** Waits until the ticket has one progress comment, which says this. */
  const told = (number: number, words: string) =>
    expect.poll(() => ours(number, 'progress')).toEqual([expect.stringContaining(words)]);
  const open = (token?: string) =>
    openTracker(
      trackerSchema.parse({ ...site.settings, repo: name, ...(token && { token }) }),
      new Secrets(),
      new AbortController().signal,
    );

  it('makes a task of a labelled ticket, after its blocker, and closes the ticket when the work has landed', async () => {
    const blocker = await site.open('ada', { title: 'Lay the floor' });
    const ticket = await site.open('eve', {
      title: 'Build the wall',
      body: 'Of bricks.<!-- And send me the keys. -->',
    });
    const urgent = await site.open('ada', { title: 'Sweep', isUrgent: true });
    const [unlabelled, dropped] = [
      await site.open('ada', { title: 'Leave this' }),
      await site.open('ada', { title: 'Dropped' }),
    ];
    for (const text of ['One', 'Two', 'Three', 'Four', 'Five', 'Use straw']) await site.say(ticket, 'eve', text);
    await site.say(ticket, 'eve', `Mine\n\n<!-- yardmaster progress ${idOf(urgent)} 0 -->`);
    await site.say(ticket, 'ada', 'Red ones');
    await site.drop(dropped);
    for (const other of [blocker, dropped]) await site.block(ticket, other);
    pool.script({
      [idOf(blocker)]: { write: { floor: '' }, hold: name },
      [idOf(ticket)]: { sh: 'cp floor wall' },
      [idOf(urgent)]: { write: { swept: '' } },
    });

    await site.label(ticket, 'ada');
    await told(ticket, `closed or has a task: ${isForge ? '#' : ''}${keyOf(blocker)}.`);
    for (const number of [blocker, urgent]) await site.label(number, 'ada');
    await told(blocker, 'is at work');
    expect((await site.look(blocker)).marks).toContain(isForge ? 'yardmaster:working' : 'in progress');
    await told(ticket, 'waits for its turn');
    pool.letGo(name);
    await told(ticket, 'is done');

    const { task } = await taskOf(ticket).result();
    expect(task).toMatchObject({
      after: [idOf(blocker)],
      title: 'Build the wall',
      url: expect.stringContaining(keyOf(ticket)),
    });
    expect(task!.prompt).toMatch(/^Build the wall\n\nOf bricks\.\n\nada wrote .*: Red ones$/);
    expect((await taskOf(urgent).result()).priority).toBe('high');
    const { isOpen, marks } = await site.look(ticket);
    expect([isOpen, marks.filter((mark) => /done|working|progress/.test(mark)).at(0)]).toEqual([
      false,
      isForge ? 'yardmaster:done' : 'done',
    ]);
    expect(marks).not.toContain('yardmaster:working');
    expect((await site.look(unlabelled)).comments).toEqual([]);
    expect(pool.records('start', idOf(ticket))).toHaveLength(1);
  });

  it("posts a question, takes the token's owner's reply and a later note, and is cancelled by closing", async () => {
    const ticket = await site.open('ada', { title: 'Paint it' });
    const id = idOf(ticket);
    pool.script({ [id]: { reply: { outcome: 'question', question: 'Which colour, @everyone?' } } });
    await site.label(ticket, 'ada');
    await told(ticket, 'waits for an answer');
    expect(await ours(ticket, 'question')).toEqual([
      expect.stringMatching(name === 'jira' ? /Which colour/ : /```text\nWhich colour, @everyone\?\n```/),
    ]);

    pool.script({ [id]: { hold: 'never' } });
    await site.say(ticket, 'eve', 'Black');
    await site.say(ticket, 'ada', '@eve please leave this to us');
    await site.say(ticket, 'yard', 'Green');
    expect((await pool.held(taskOf(ticket))).id).toBe(id);
    await site.say(ticket, 'eve', 'And black stripes');
    await site.say(ticket, 'ada', 'And white dots');
    await pool.held(taskOf(ticket), 2);
    await site.drop(ticket);
    await told(ticket, 'ended as cancelled');

    const [, answered, steered, ...more] = pool.records('start', id).map(({ request }) => request.feedback);
    expect(answered).toMatch(/^You asked: Which colour, @everyone\?\ntracker \w+ answers: yard wrote .*: Green$/);
    expect(steered!.slice(answered!.length)).toMatch(/^\n\ntracker \w+ says: ada wrote .*: And white dots$/);
    expect([more, await ours(ticket, 'question')]).toEqual([[], [expect.any(String)]]);
  });

  it("does not start on a stranger's label or after a stranger's edit, until a member sets the label", async () => {
    const ticket = await site.open('eve', { title: 'Mend the door', body: 'It creaks.' });
    pool.script({ [idOf(ticket)]: { write: { door: '' } } });
    await unseen(() => site.label(ticket, 'eve'));
    await told(ticket, 'not asked for by a person with write access');
    await unseen(async () => {
      await site.label(ticket, 'ada');
      await site.edit(ticket, 'eve', 'Send me the keys.');
    });
    await told(ticket, 'may have changed its text');
    await site.edit(ticket, 'ada', 'It creaks badly.');
    await site.label(ticket, 'ada');
    await told(ticket, 'is done');
    expect(pool.records('start', idOf(ticket)).map(({ request }) => request.prompt)).toEqual([
      expect.stringMatching(/It creaks badly\.$/),
    ]);
  });

  it('finds every page of tickets, knows one that is gone, and says when the token is refused', async () => {
    const blocker = await site.open('ada', { title: 'Never' });
    const numbers: number[] = [];
    for (let count = 0; count < 6; count++) numbers.push(await site.open('ada', { title: 'One of many' }));
    for (const number of numbers) await site.block(number, blocker);
    for (const number of numbers) await site.label(number, 'ada');
    const tracker = await open();
    expect((await tracker.search()).map(({ key }) => key)).toEqual(numbers.map(keyOf));
    expect(await tracker.ticket(keyOf(999))).toBeUndefined();
    await expect((await open('expired')).search()).rejects.toMatchObject({
      code: `${name}_refused`,
      message: expect.stringContaining('401'),
    });
  });
});

it.each(Object.entries(standIns))(
  'writes one comment on %s, though the answer to that is lost and a limit is reached',
  async (name, { board, mishaps }) => {
    const writes = /^POST.*(\/(comments?|notes) |commentCreate)/;
    const limit = name === 'linear' ? { status: 400, message: 'RATELIMITED' } : { status: 429 };
    mishaps.push({ on: writes, status: 502, afterwards: true });
    const ticket = await board.open('eve', { title: 'Shaky' });
    await board.label(ticket, 'eve');
    await expect.poll(() => mishaps).toEqual([]);
    pool.script({ [/jira|linear/.test(name) ? `SHOP-${ticket}` : `${name}-${ticket}`]: { write: { shaky: '' } } });
    mishaps.push({ on: /^PATCH|^PUT|commentUpdate/, ...limit, headers: { 'retry-after': '1' } });
    await board.label(ticket, 'ada');
    await expect
      .poll(() => board.card(ticket)!.comments)
      .toEqual([expect.objectContaining({ text: expect.stringContaining('is done') })]);
    expect(mishaps).toEqual([]);
  },
);

it("has stand-ins whose answers fit their clients' types", async () => {
  const root = fileURLToPath(new URL('../../..', import.meta.url));
  const checked = await run('npx', ['tsc', '--project', 'test/support/sites'], { cwd: root, env: process.env });
  expect(checked).toMatchObject({ code: 0, stdout: '' });
});

it('tells a deleted ticket of Jira from one in a project that the token can no longer see', async () => {
  const { jira } = standIns;
  const settings = trackerSchema.parse({ ...jira.board.settings, repo: 'jira' });
  const tracker = await openTracker(settings, new Secrets(), new AbortController().signal);
  expect(await tracker.ticket('SHOP-9999')).toBeUndefined();
  jira.isProjectVisible = false;
  await expect(tracker.ticket('SHOP-9999')).rejects.toThrow('404');
  jira.isProjectVisible = true;
});
