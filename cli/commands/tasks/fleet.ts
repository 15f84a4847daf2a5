import { setTimeout as sleep } from 'node:timers/promises';
import type { Yard } from '../../../client/index.js';
import { withoutKeys } from '../../../core/change/policy-diff.js';
import { UnreachableError } from '../../../core/util/errors.js';
import { answer, examples, type Program, withYard } from '../../context.js';
import { printJson, printLines } from '../../output.js';
import { fleetLines } from '../../render/fleet.js';

const WATCH_INTERVAL_MS = 1000;

export function fleet(program: Program): void {
  program
    .command('fleet')
    .description('show the machines, the agents, the queue and the open gates')
    .option('--watch', 'keep showing it until Ctrl-C; in a pipe, print it whenever it changes')
    .addHelpText('after', examples('fleet', 'fleet --watch', 'fleet --json'))
    .action(({ watch }) =>
      withYard(program, async (yard) => {
        if (watch) return keepShowing(yard, program.opts().json ?? false);
        const { result, lines } = await snapshot(yard);
        answer(program, result, () => lines);
      }),
    );
}

async function snapshot(yard: Yard): Promise<{ result: object; lines: string[] }> {
  const state = await yard.fleet();
  const standing = await yard.policies.standing();
  const doing = await yard.doing(state.agents.flatMap(({ tasks }) => tasks));
  return {
    result: { ...state, doing, drift: standing.edits.map(withoutKeys), missed: standing.missed, link: yard.link },
    lines: fleetLines(state, standing, yard.link, doing).filter((line) => line !== false),
  };
}

/** It outlasts a worker or a server that is away, since that is when people watch. */
async function keepShowing(yard: Yard, json: boolean): Promise<never> {
  const screen =
    process.stdout.isTTY && !json
      ? (await import('log-update')).createLogUpdate(process.stdout, { showCursor: true })
      : undefined;
  for (let shown = ''; ; await sleep(WATCH_INTERVAL_MS)) {
    const { result, lines } = await snapshot(yard).catch((error: unknown) => {
      if (!(error instanceof UnreachableError)) throw error;
      return { result: { error: { code: error.code, message: error.message } }, lines: [error.message] };
    });
    const text = JSON.stringify(result);
    if (screen) screen(lines.slice(0, process.stdout.rows - 1).join('\n'));
    else if (text !== shown && json) printJson(result);
    else if (text !== shown) printLines([...lines, '']);
    shown = text;
  }
}
