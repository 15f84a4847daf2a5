/** A real sshd on loopback, with keys of its own, that allows nothing but tunnels to the given ports. */
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { freePorts, isListening } from '../../activities/adapters/network/ports.js';
import { need } from './programs.js';

export async function sshServer(parent: string, ...forwardTo: number[]) {
  const sshd = need('sshd', 'apt-get install openssh-server openssh-client');
  const dir = join(parent, 'ssh');
  mkdirSync(dir);
  const [port] = await freePorts(1);
  for (const key of ['host', 'user'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(dir, key)]);
  const write = (name: string, lines: string[]) => writeFileSync(join(dir, name), `${lines.join('\n')}\n`);
  write('known_hosts', [`[127.0.0.1]:${port} ${readFileSync(join(dir, 'host.pub'), 'utf8')}`]);
  write('sshd_config', [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${dir}/host`,
    `AuthorizedKeysFile ${dir}/user.pub`,
    `PermitOpen ${forwardTo.map((one) => `127.0.0.1:${one}`).join(' ')}`,
    'AuthenticationMethods publickey',
    'MaxSessions 0',
    'StrictModes no',
    'PidFile none',
    'UsePAM no',
  ]);
  write('config', [
    'Host yard',
    'HostName 127.0.0.1',
    `Port ${port}`,
    `User ${userInfo().username}`,
    `IdentityFile ${dir}/user`,
    'IdentitiesOnly yes',
    'IdentityAgent none',
    `UserKnownHostsFile ${dir}/known_hosts`,
    'GlobalKnownHostsFile /dev/null',
  ]);
  // As root, sshd insists on the folder that its service would have made.
  if (process.getuid?.() === 0) mkdirSync('/run/sshd', { recursive: true });
  const child = spawn(sshd, ['-D', '-e', '-f', join(dir, 'sshd_config')], { stdio: ['ignore', 'ignore', 'pipe'] });
  const server = { log: '', options: ['--ssh', 'yard', '--ssh-config', join(dir, 'config')] };
  child.stderr.on('data', (text) => (server.log += text));
  onTestFinished(() => void child.kill());
  await vi.waitUntil(() => isListening(port!), 30_000);
  return server;
}
