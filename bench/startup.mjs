// How long the CLI takes, beside a Node.js that does nothing.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { interleaved, ratio, secondsOf } from './measure.mjs';
import { CLI, runTasks, ticks, withSink } from './pool.mjs';

export function startup() {
  return withSink(async (yard, pool) => {
    await runTasks(yard, pool, ticks(20));
    // Variables such as NODE_EXTRA_CA_CERTS slow every start of Node.js alike, which would flatter the ratio.
    const env = { HOME: pool.dir };
    const node =
      (...args) =>
      async () =>
        1000 * (await secondsOf(() => execFileSync(process.execPath, args, { cwd: pool.dir, env })));
    const cli = fileURLToPath(CLI);
    const { nothing, help, list, bare } = await interleaved(21, {
      nothing: node('-e', '0'),
      help: node(cli, '--help'),
      list: node(cli, 'list'),
      bare: node(fileURLToPath(new URL('baselines/list.cjs', import.meta.url)), pool.address),
    });
    const row = (command, ms, target) => [
      command,
      `${Math.round(ms)} ms`,
      `${Math.round(nothing)} ms, \`node -e 0\``,
      ratio(ms, nothing),
      target,
    ];
    return [
      row('`--help`', help, '3x or less'),
      row('`list`', list, '10x or less'),
      ['`list`', `${Math.round(list)} ms`, `${Math.round(bare)} ms, Temporal's client alone`, ratio(list, bare), ''],
    ];
  });
}
