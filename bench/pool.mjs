import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePorts } from '../dist/activities/adapters/ports.js';
import { connect } from '../dist/client/index.js';

const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

/** Runs `work` on a pool with an embedded server of its own. `configure` is given its folder. */
export async function withPool(configure, work) {
  const dir = mkdtempSync(join(tmpdir(), 'yardmaster-bench-'));
  const [port, uiPort] = await freePorts(2);
  const config = join(dir, 'yardmaster.yaml');
  writeFileSync(config, JSON.stringify({ dataDir: 'data', server: { port, uiPort }, ...(await configure(dir)) }));
  const env = { ...process.env, TEMPORAL_ADDRESS: '' };
  const up = spawn(process.execPath, [CLI, 'up', '--config', config], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    await once(up.stdout, 'data');
    const yard = await connect({ config, address: `127.0.0.1:${port}` });
    return await work(yard, config).finally(() => yard.close());
  } finally {
    up.kill();
    await once(up, 'exit');
    rmSync(dir, { recursive: true });
  }
}
