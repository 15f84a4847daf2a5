/** One real Temporal server for a whole suite, started as a user would start it. Each test file has pools of its own. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { freePorts } from '../../activities/adapters/ports.js';
import { ensureTemporalCli } from '../../workers/temporal-cli.js';
import { startCli } from './cli.js';

declare module 'vitest' {
  interface ProvidedContext {
    temporal: { cli: string; port: number; uiPort: number };
  }
}

export default async function setup(project: TestProject) {
  const cli = await ensureTemporalCli(console.error);
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-server-'));
  const [port, uiPort] = (await freePorts(2)) as [number, number];
  const config = { dataDir: '.', server: { port, uiPort, sync: 'normal' }, agents: { none: { kind: 'codex' } } };
  writeFileSync(join(dir, 'yardmaster.yaml'), JSON.stringify(config));
  const server = await startCli(['server'], {
    cwd: dir,
    env: { PATH: process.env.PATH, HOME: dir, YARDMASTER_TEMPORAL_CLI: cli },
  });
  project.provide('temporal', { cli, port, uiPort });
  return async () => {
    await server.stop();
    rmSync(dir, { recursive: true, force: true });
  };
}
