import { expect, it } from 'vitest';
import { picture, sharedBrowser, shown } from '../../support/browser.js';
import { sharedSite, startConsole } from '../../support/console.js';
import { HALF, site as trafficSite } from '../../support/traffic.js';

const open = sharedBrowser();
const { pool, site } = sharedSite({
  agents: { mailer: { capabilities: ['mail'] }, broken: { capabilities: ['build'] }, spare: { weight: 0 } },
  breaker: { failures: 1, cooldown: '1h', maxCooldown: '1h' },
});

const DATED = /\w{3}, \w{3} \d+, \d\d:\d\d/.source;
const ISO = /\d{4}-\d\d-\d\dT/;

async function openFleet() {
  const page = await open(site.signIn, { locale: 'en-US' });
  await page.getByRole('link', { name: 'Fleet' }).click();
  return page;
}

it('pauses on a double click, and does not resume', async () => {
  const page = await openFleet();
  const sent: string[] = [];
  page.on('request', (request) => request.method() === 'POST' && sent.push(request.postDataJSON().action));
  // The second click comes from inside the page, just after the button has turned into its opposite.
  await page.evaluate(() => {
    new MutationObserver((_, observer) => {
      const button = document.querySelector<HTMLElement>('main header button');
      if (button?.textContent !== 'Resume the pool') return;
      observer.disconnect();
      setTimeout(() => button.click(), 200);
    }).observe(document.body, { characterData: true, childList: true, subtree: true });
  });
  await page.getByRole('button', { name: 'Pause the pool' }).click();
  await page.getByRole('button', { name: 'Resume the pool', disabled: false }).waitFor();
  expect(sent).toEqual(['pause']);
  expect((await pool.yard.fleet()).paused).toBe(true);
  await pool.yard.resume();
});

it('drains and resumes an agent that rests, and ends the rest only when asked to', async () => {
  const throttled = { reply: { outcome: 'throttled', retryAfter: '30h' } };
  await pool.submit({ id: 'digest', requires: ['mail'] }, throttled, {});
  const page = await openFleet();
  const text = await shown(page, 'It rests until');
  expect(text).toMatch(new RegExp(`It rests until ${DATED}`));
  const { restingUntil } = await pool.agent('mailer');

  await page.getByRole('button', { name: 'Drain: mailer' }).click();
  await expect.poll(() => pool.agent('mailer')).toMatchObject({ drained: true, restingUntil });
  await page.getByRole('button', { name: 'Resume: mailer' }).click();
  await expect.poll(() => pool.agent('mailer')).toMatchObject({ drained: false, restingUntil });
  await page.getByRole('button', { name: 'Drain: mailer' }).click();
  await page.getByRole('button', { name: 'Resume: mailer' }).waitFor();
  await page.getByRole('button', { name: 'End the rest: mailer' }).click();
  await expect.poll(() => pool.agent('mailer')).toMatchObject({ drained: true, restingUntil: null });
});

it('lists the machine with its agents, and drains and resumes it whole', async () => {
  const page = await openFleet();
  const machine = async () => (await pool.yard.fleet()).machines[0]!;
  const { name, release } = await machine();
  const card = await page.locator('.machine').innerText();
  for (const fact of [name, 'ready', 'Agents: mailer, broken, spare', release]) expect(card).toContain(fact);
  await page.getByRole('button', { name: `Drain machine ${name}` }).click();
  await shown(page, `Its machine ${name} is drained.`);
  await picture(page, 'fleet-machine-wide');
  await page.getByRole('button', { name: `Resume machine ${name}` }).click();
  await expect.poll(machine).toMatchObject({ state: 'ready' });
});

it('says why an agent takes nothing, and until when', async () => {
  await pool.submit({ id: 'fails-1', requires: ['build'] }, { exit: 69, print: 'The login has expired' });
  const page = await openFleet();
  const text = await shown(page, 'breaker open');
  expect(text).toMatch(new RegExp(`From ${DATED}, one task probes it. It failed with .*The login has expired`));
  expect(text).toMatch(/weight 0\s+It takes only tasks that name it/);
  expect(await shown(page, 'breaker open until')).not.toMatch(ISO);
  await picture(page, 'fleet-troubled-wide');
  expect((await pool.agent('spare')).state).toContain('weight 0');
});

it('leaves a notice of a rollback under Traffic, and shows the whole of its reason', async () => {
  const { pool: governed, spec, approved } = await trafficSite('haproxy', { rules: { watch: '1h' } });
  await governed.worker.stop();
  const page = await open((await startConsole(governed, spec)).signIn);
  const change = await approved({ ...HALF, reason: `${'Green has the new release. '.repeat(6)}Ask Ada first.` });
  await change.waitUntil(({ stage }) => stage === 'watch');
  await change.cancel();
  await page.getByRole('link', { name: 'Traffic', exact: true }).click();
  expect(await shown(page, 'Rolled back on')).toContain('Cancelled by');
  await picture(page, 'rollback-wide');
  await page.getByRole('alert').getByRole('link').click();
  await shown(page, 'Ask Ada first.');
});
