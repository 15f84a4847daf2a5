/** Machines with a folder, a HOME, a file and a dataDir each, beside a pool's first one. */
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { createKeyFile, findSigner } from '../../client/connection/keys.js';
import { type Daemon, runCli, startCli } from './cli.js';
import type { TestPool } from './pool.js';

/** A check that passes while the machine's toolchain works. */
export const TOOL = 'yard-tool';

/** Stands in for Codex, and adds a file of a new name. */
export const CODEX = `#!/bin/sh
[ "$1" = --version ] && exit
cat >/dev/null; echo done > "$(mktemp XXXXXXXX.txt)"
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1,"cached_input_tokens":0,"output_tokens":1}}'
`;

/** As a machine's `.gitconfig`, it ends each push to a `file:` remote before that has begun. */
export const CANNOT_PUSH = '[receive]\nunpackLimit = refused\n';

export type Change = (config: ReturnType<typeof parse>) => void;

export class Member {
  readonly env: Record<string, string | undefined>;
  readonly file: string;

  constructor(
    private readonly pool: TestPool,
    readonly dir: string,
  ) {
    for (const folder of ['home', 'bin']) mkdirSync(join(dir, folder), { recursive: true });
    // Without the agent programs that this host may have.
    const PATH = `${join(dir, 'bin')}:/usr/bin:/bin`;
    this.env = { ...pool.env, HOME: join(dir, 'home'), PATH };
    this.file = join(dir, 'yardmaster.yaml');
    this.setTool('works');
  }

  /** The first machine's file as it is now, with changes. */
  copyFile(change: Change = () => {}) {
    const config = parse(readFileSync(join(this.pool.dir, 'yardmaster.yaml'), 'utf8'));
    change(config);
    writeFileSync(this.file, stringify(config));
    return this;
  }

  setTool(state: 'works' | 'broken') {
    const script = state === 'works' ? 'exit 0' : 'echo "libyard.so: cannot open shared object file"; exit 127';
    writeFileSync(join(this.dir, 'bin', TOOL), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  installCodex() {
    writeFileSync(join(this.dir, 'bin/codex'), CODEX, { mode: 0o755 });
    return this;
  }

  /** Makes this person's own key, and returns its public half. */
  makeKey() {
    createKeyFile(this.keyFile);
    return findSigner(this.keyFile)!.publicKey;
  }

  get keyFile() {
    return join(this.dir, 'home/.config/yardmaster/key.pem');
  }

  cli(...args: string[]) {
    return runCli(args, { cwd: this.dir, env: this.env });
  }

  async start(...args: string[]): Promise<Daemon> {
    const daemon = await startCli(args, { cwd: this.dir, env: this.env });
    onTestFinished(() => daemon.stop().then(() => undefined));
    return daemon;
  }
}

/** Not within the pool's folder, where its commands would find the first machine's file. */
export function member(pool: TestPool, name: string) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), `yardmaster-${name}-`)));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return new Member(pool, dir);
}

/** The pool's own folder, with a toolchain of its own too. */
export function firstMachine(pool: TestPool) {
  const first = new Member(pool, pool.dir);
  Object.assign(pool.env, first.env);
  return first;
}

export async function machineIs(pool: TestPool, name: string, state: string) {
  const find = async () => (await pool.yard.fleet()).machines.find((machine) => machine.name === name);
  await expect.poll(async () => (await find().catch(() => undefined))?.state).toBe(state);
  return (await find())!;
}
