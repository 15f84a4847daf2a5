import { userInfo } from 'node:os';
import type { Route } from 'playwright-core';
import { expect, it } from 'vitest';
import { PHONE, sharedBrowser, shown } from '../../support/browser.js';
import { sharedSite, startConsole } from '../../support/console.js';
import { idlePool } from '../../support/pool.js';

const lines = (first: string, last: string) => `${first}\n${'same\n'.repeat(10)}${last}\n`;

const open = sharedBrowser();
const { pool, site } = sharedSite({
  agents: { alpha: { capacity: 4 } },
  repos: { shop: { files: { list: lines('first', 'last') }, deliver: 'branch' } },
});

it('shows what happened since the last look, and which waiting results conflict or depend on each other', async () => {
  await (await pool.submit({ id: 'before' }, { reply: { costUsd: 10 } })).result();
  const page = await open(site.signIn, { ...PHONE, timezoneId: 'Asia/Tokyo' });
  await page.getByRole('link', { name: 'Overview' }).tap();
  await shown(page, '$10.00');
  const leftAtMs = Date.now();
  await page.evaluate(
    (activeAtMs) => localStorage.setItem('yardmaster.looks', JSON.stringify({ activeAtMs })),
    leftAtMs,
  );
  await page.goto('about:blank');

  const edit = (id: string, list: string, more = {}) => pool.submit({ id, repo: 'shop', ...more }, { write: { list } });
  await pool.submit({ id: 'landed' }, { reply: { costUsd: 1.25 } });
  await pool.submit({ id: 'landed:reviewer.0123abcd' });
  await pool.submit({ id: 'stuck' }, { exit: 65, print: 'The ticket names no endpoint.' });
  await edit('red', lines('red', 'last'));
  await edit('blue', lines('blue', 'last'));
  await edit('apart', lines('first', 'end'));
  await edit('on-top', lines('first', 'the end'), { after: ['apart'] });
  for (const id of ['stuck', 'red', 'blue', 'apart', 'on-top']) await pool.yard.task(id).waitForGate();
  await pool.yard.task('landed').result();
  await expect.poll(() => pool.yard.gates()).toHaveLength(4);

  await page.clock.setFixedTime(leftAtMs + 8 * 3600_000);
  await page.goto(`${site.url}/#/overview/`);
  const text = await shown(page, 'blue and red conflict in list');
  expect(text.match(/conflict in/g)).toHaveLength(1);
  expect(text).toContain('on-top depends on apart');
  expect(text).toMatch(/Failed[^]*stuck[^]*The ticket names no endpoint/);
  expect(text).not.toContain('before');
  expect(await page.locator('.figures dd:not(.period)').allTextContents()).toEqual(['1', '4', '1', '$1.25']);
  const inTokyo = new Date(leftAtMs + 9 * 3600_000).toISOString().slice(11, 16);
  expect(await page.locator('.period').first().textContent()).toContain(inTokyo);
});

it('searches ids, titles, labels and prompts, with totals, and keeps the search in the address', async () => {
  await pool.yard.submitAll([
    { id: 'zebra-1', type: 'x', delay: '1d' },
    { id: 's2', type: 'x', title: 'Feed the Zebra', delay: '1d' },
    { id: 's3', type: 'x', labels: ['zebra'], delay: '1d' },
    { id: 's4', prompt: 'Paint it\nlike a zebra, with 100% <stripes>' },
    { id: 's5', prompt: 'A horse', delay: '1d' },
  ]);
  await pool.yard.task('s4').result();
  const page = await open(site.signIn);
  const found = () =>
    page
      .locator('tbody code')
      .allTextContents()
      .then((ids) => ids.toSorted());
  await shown(page, 'Nothing waits');
  // The answer to the first letter comes after those to the others.
  const late = new Promise<Route>((resolve) => void page.route('**/search?q=Z&*', resolve, { times: 1 }));
  await page.keyboard.press('/');
  await page.keyboard.type('Z');
  const route = await late;
  await page.keyboard.type('EBRA');
  await expect.poll(found).toEqual(['s2', 's3', 's4', 'zebra-1']);
  await route.fulfill({ json: { tasks: [], total: 0, totals: {} } });
  await page.getByRole('link', { name: 'scheduled 3' }).click();
  await expect.poll(found).toEqual(['s2', 's3', 'zebra-1']);
  expect(page.url()).toMatch(/#\/tasks\/\?q=ZEBRA&status=scheduled$/);

  await page.getByRole('link', { name: 'Feed the Zebra' }).click();
  await shown(page, 'Cancel task');
  await pool.workflow('s3').terminate();
  await page.goBack();
  await expect.poll(found).toEqual(['s2', 'zebra-1']);
  await shown(page, 'cancelled 1');
  await page.goto(`${site.url}/#/tasks/?q=${encodeURIComponent('"100% <stripes>" paint')}`);
  await expect.poll(found).toEqual(['s4']);
});

it('filters by submitter and repository', async () => {
  const page = await open(site.url);
  await page.goto(`${site.url}/#token=${await site.token('read', 'ada')}`);
  const headers = { Authorization: `Bearer ${await site.token('submit', 'bea')}` };
  const later = { prompt: 'Later', delay: '1d' };
  const body = JSON.stringify({
    tasks: [
      { id: 'beas-job', ...later },
      { id: 'beas-code', repo: 'shop', ...later },
    ],
  });
  expect((await fetch(`${site.url}/api/v1/tasks`, { method: 'POST', headers, body })).ok).toBe(true);
  await page.getByRole('link', { name: 'Tasks' }).click();
  const found = async () => (await page.locator('tbody code').allTextContents()).toSorted();
  await page.getByLabel('Submitter').selectOption('bea');
  await expect.poll(found).toEqual(['beas-code', 'beas-job']);
  await page.getByLabel('Repository').selectOption('shop');
  await expect.poll(found).toEqual(['beas-code']);
  expect(page.url()).toMatch(/submitter=bea&repo=shop/);
});

it('retries a dead letter, and says who cancelled a task, from the page or from the CLI', async () => {
  const pool = await idlePool();
  const site = await startConsole(pool, { escalation: { timeout: '0s' } });
  await (await pool.submit({ id: 'dead' }, { exit: 65 })).result();
  pool.script({ dead: { hold: 'never' } });
  const page = await open(site.url);
  await page.goto(`${site.url}/#token=${await site.token('read,decide,operate', 'ada')}`);
  await shown(page, 'Nothing waits');
  await page.goto(`${site.url}/#/tasks/dead`);
  await page.getByRole('button', { name: 'Retry' }).click();
  await pool.held(pool.yard.task('dead'));
  page.once('dialog', (dialog) => void dialog.accept());
  await page.getByRole('button', { name: 'Cancel task' }).click();
  await shown(page, 'Cancelled by ada.');

  await pool.submit({ id: 'later', delay: '1d' });
  await pool.cli('cancel', 'later');
  await page.goto(`${site.url}/#/tasks/later`);
  await shown(page, `Cancelled by ${userInfo().username}.`);
});
