/** The real Temporal Web UI in Chromium. Set SCREENSHOTS to a folder to keep a picture of each page. */
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { findProgram } from '../../activities/adapters/process/environment.js';
import { sharedPool } from '../support/pool.js';

const pool = sharedPool({
  agents: { claude: { capacity: 2, capabilities: ['code'] }, mailer: { capabilities: ['mail'] } },
  repos: {
    shop: {
      files: { 'src/login.js': 'redirect("/login");\n' },
      checks: ['grep -q home src/login.js'],
      protected: ['.github'],
    },
  },
});
let browser: Browser;

beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ??
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => findProgram(name)).find(Boolean);
  if (!executablePath)
    throw new Error('This suite needs Chromium. Install it (apt-get install chromium), or name it in CHROMIUM.');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser?.close());

async function openDetails(link: string | null, name: string, awaited: string) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1500 } });
  await page.route(
    (url) => url.hostname !== '127.0.0.1',
    (route) => route.abort(),
  );
  await page.goto(link!);
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const textOf = async () =>
    (
      await Promise.all(
        page.frames().map((frame) =>
          frame
            .locator('body')
            .innerText()
            .catch(() => ''),
        ),
      )
    ).join('\n');
  await expect.poll(textOf).toContain(awaited);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
  return { page, text: await textOf() };
}

async function sendSignal(page: Page, name: string, json: string) {
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const dialog = page.locator('dialog[open]');
  await dialog.getByTestId('signal-select-button').click();
  await dialog.getByRole('option', { name: new RegExp(`^${name}`) }).click();
  await dialog.locator('.cm-content').click();
  await page.keyboard.insertText(json);
  await dialog.getByTestId('confirm-modal-button').click();
}

const objectOn = (text: string) => /\{[^{}]*"digest"[^{}]*\}/.exec(text)![0];

describe('the Temporal Web UI', () => {
  it("approves a task with the object on its page, and shows the task's text as text", async () => {
    const title = 'Fix the redirect loop on /login';
    const steps = [
      { print: 'Lost <b>the</b> [connection](http://127.0.0.1/x)', exit: 1 },
      { write: { 'src/login.js': 'redirect("/home");\n', '.github/ci.yml': 'on: push\n' } },
    ];
    const task = await pool.submit(
      { id: 'fix-login', repo: 'shop', prompt: title, requires: ['code'], labels: ['sprint-12'] },
      ...steps,
    );
    const { digest } = await task.waitForGate();

    const { page, text } = await openDetails(task.link, 'task', digest);
    for (const shown of [
      title,
      'protected paths: .github/ci.yml',
      'src/login.js +1 -1',
      'Lost <b>the</b> [connection](',
    ])
      expect(text).toContain(shown);
    await sendSignal(page, 'approve', objectOn(text));

    expect((await task.result()).status).toBe('succeeded');
    expect(pool.repo('shop').git('show', 'main:src/login.js')).toContain('/home');
  });

  it("shows the fleet and the open gates on the orchestrator's page, and forwards a decision", async () => {
    const task = await pool.submit({ id: 'digest-52', title: 'Send the weekly digest', approval: 'always' });
    const { digest } = await task.waitForGate();
    await pool.held(await pool.submit({ id: 'mail-1', requires: ['mail'] }, { hold: 'never' }));
    await pool.submit({ id: 'mail-2', requires: ['mail'] });
    await expect.poll(async () => (await pool.yard.fleet()).queued).toBe(1);

    const { page, text } = await openDetails(pool.yard.link, 'orchestrator', digest);
    for (const shown of [
      '1 running, 1 queued, 1 for a person',
      'mailer 1 of 1, full: mail-1',
      'Send the weekly digest',
    ])
      expect(text).toContain(shown);
    await sendSignal(page, 'reject', objectOn(text));
    expect((await task.result()).status).toBe('rejected');
  });
});
