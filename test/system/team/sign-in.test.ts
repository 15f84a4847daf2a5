/** Signing in from a light client, with a key that stays there. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import { bearerOf } from '../../../console/tokens.js';
import { loadConfig } from '../../../client/config/config.js';
import { withLedger } from '../../../workers/ledger.js';
import { reviewOf, sharedBrowser, shown } from '../../support/browser.js';
import { ownPool } from '../../support/pool.js';
import { sshServer } from '../../support/ssh.js';
import { type Member, member } from '../../support/team.js';

const open = sharedBrowser();

const ROLES = { ada: ['admin'], bob: ['admin'], cy: ['submitter', 'approver'], dee: ['approver'], sam: ['submitter'] };

async function signIn(person: Member) {
  const link = new URL(/http\S+/.exec((await person.start('console')).output.stdout)![0]);
  const token = link.hash.replace('#token=', '');
  const call = async (path: string, body?: object) => {
    const headers = { Authorization: `Bearer ${token}` };
    const init = body ? { headers, method: 'POST', body: JSON.stringify(body) } : { headers };
    const response = await fetch(`${link.origin}/api/v1${path}`, init);
    return { status: response.status, body: JSON.parse(await response.text()) };
  };
  const page = await open(link.href);
  const approve = async (id: string) => {
    await page.locator(`a[href$="/${id}"]`).first().click();
    await reviewOf(page, id);
    const answered = page.waitForResponse('**/decisions');
    await page.keyboard.press('a');
    await answered;
  };
  return { token, call, page, approve };
}

it('lets two people approve in the console, each with a key that only their own folder holds', async () => {
  const pool = await ownPool();
  const people = Object.fromEntries(Object.keys(ROLES).map((name) => [name, member(pool, name)]));
  const { ada, bob, cy, dee, sam } = people as Record<keyof typeof ROLES, Member>;
  const listed = Object.entries(ROLES).map(([name, roles]) => [name, { key: people[name]!.makeKey(), roles }]);
  const [consolePort] = await freePorts(1);
  pool.configure({
    server: { consolePort },
    repos: { shop: { deliver: 'branch' } },
    access: { people: Object.fromEntries(listed), approvers: 2 },
  });
  await pool.start('up');
  await pool.connect();
  const file = join(pool.dir, 'yardmaster.yaml');
  const { port } = parse(readFileSync(file, 'utf8')).server;
  const ssh = await sshServer(pool.dir, port, consolePort!);
  for (const person of [ada, cy, dee, sam])
    await person.cli('join', 'yard', '--client', '--port', String(port), '--ssh-config', ssh.options[3]!);
  // An address is all that he has.
  Object.assign(bob.env, { TEMPORAL_ADDRESS: `127.0.0.1:${port}`, YARDMASTER_POOL: pool.name });

  const steps = JSON.stringify({ steps: [{ write: { a: '1' } }, { write: { a: '2' } }] });
  await sam.cli('submit', '--id', 'one', '--repo', 'shop', '--payload', steps);
  await bob.cli('submit', '--id', 'two', '--repo', 'shop', '--payload', steps);
  const [asCy, asDee] = [await signIn(cy), await signIn(dee)];
  const first = await pool.yard.task('one').waitForGate();
  await asDee.call('/tasks/one/decisions', { decision: 'rework', note: 'Make it two', digest: first.digest });
  await pool.yard.task('one').waitForGate();
  await Promise.all([asCy, asDee].map(({ page }) => page.reload()));
  await asCy.approve('one');
  expect((await pool.yard.task('one').show()).gate?.approvals).toEqual(['cy']);
  expect((await bob.cli('show', 'one')).stdout).toMatch(/dee asked for this\n.*Make it two/);
  const inbox = async () => (await asCy.call('/gates?mine=true')).body.tasks.map(({ id }: { id: string }) => id);
  await expect.poll(inbox).toEqual(['two']);
  expect((await cy.cli('approve')).stderr).toContain('Left for others, as you have approved it: one');
  await asDee.approve('one');
  expect((await pool.yard.task('one').result()).status).toBe('succeeded');

  const { entries } = (await dee.cli('audit', 'show', 'one', '--event', 'approve', '--json')).json();
  expect(entries.map(({ data }) => [data.by, data.verified, data.signature.delegation.token])).toEqual([
    ['cy', true, asCy.token.split('_')[1]],
    ['dee', true, asDee.token.split('_')[1]],
  ]);
  const stored = execFileSync('sh', ['-c', 'cat data/ledger.db* data/temporal.db*'], {
    cwd: pool.dir,
    maxBuffer: 2 ** 28,
  });
  const secrets = [asCy.token.slice(-43), readFileSync(cy.keyFile, 'utf8').split('\n')[1]!];
  expect(secrets.filter((secret) => stored.includes(secret))).toEqual([]);

  const codeOf = async (person: Member, ...args: string[]) => (await person.cli(...args, '--json')).json().error?.code;
  expect([
    await codeOf(sam, 'report'),
    await codeOf(sam, 'audit', 'show'),
    await codeOf(sam, 'tokens', 'new', '--scope', 'audit'),
    await codeOf(sam, 'tokens', 'new', 'cy', '--scope', 'read'),
    await codeOf(sam, 'tokens', 'revoke', 'cy'),
  ]).toEqual([undefined, 'forbidden', 'forbidden', 'forbidden', 'token_not_found']);
  const stranger = member(pool, 'stranger');
  Object.assign(stranger.env, { TEMPORAL_ADDRESS: `127.0.0.1:${port}`, YARDMASTER_POOL: pool.name });
  expect(await codeOf(stranger, 'tokens', 'new', '--scope', 'read')).toBe('unsigned');

  // A token that is revoked counts no more, even for someone who goes past the console with its key.
  const { signer } = (await withLedger(loadConfig(file), (ledger) => bearerOf(ledger, asCy.token)))!;
  expect(await codeOf(cy, 'tokens', 'revoke', 'cy')).toBeUndefined();
  const { digest } = await pool.yard.task('two').waitForGate();
  const signature = signer!.sign({ pool: pool.name, action: 'decide', kind: 'approve', digest });
  await pool.workflow('two').signal('approve', { digest, signature });
  await expect.poll(async () => (await pool.yard.task('two').show()).refusals).toMatchObject([{ code: 'token_ended' }]);

  expect((await asDee.call('/me')).status).toBe(200);
  expect((await ada.cli('keys', 'revoke', 'dee')).code).toBe(0);
  expect([(await asCy.call('/me')).status, (await asDee.call('/me')).status]).toEqual([401, 401]);
  expect((await ada.cli('tokens', 'list')).stdout).toMatch(/ dee +key revoked /);
  await shown(asDee.page, 'Sign in');
}, 400_000);
