/** The operator's orders to the orchestrator. Each is a signal, so it is stored even while no worker runs. */
import type { Yard } from '../../../client/index.js';
import { InputError } from '../../../core/util/errors.js';
import { answer, examples, type Program, withYard } from '../../context.js';

const AGENT_OR_MACHINE = 'Name one agent, or one machine with --machine.';

function give(
  program: Program,
  order: { action: string; agent?: string; machine?: string },
  send: (yard: Yard) => Promise<void>,
  done: string,
): Promise<void> {
  return withYard(program, async (yard) => {
    await send(yard);
    answer(program, { ...order, agent: order.agent ?? null }, () => [done]);
  });
}

export function pause(program: Program): void {
  program
    .command('pause')
    .description('start nothing more; what is running goes on')
    .addHelpText('after', examples('pause'))
    .action(() => give(program, { action: 'pause' }, (yard) => yard.pause(), 'Paused. To go on: yardmaster resume'));
}

export function resume(program: Program): void {
  program
    .command('resume')
    .description("end a pause, an agent's drain and open breaker, or a machine's drain and rests")
    .argument('[agent]')
    .option('--machine <name>', 'a machine, as fleet lists it')
    .addHelpText('after', examples('resume', 'resume claude', 'resume --machine build-2'))
    .action((agent, { machine }) => {
      if (agent !== undefined && machine !== undefined) throw new InputError('usage', AGENT_OR_MACHINE);
      return give(
        program,
        { action: 'resume', agent, machine },
        (yard) => (machine === undefined ? yard.resume(agent) : yard.resumeMachine(machine)),
        `Resumed ${machine ?? agent ?? 'the pool'}.`,
      );
    });
}

export function drain(program: Program): void {
  program
    .command('drain')
    .description('let an agent or a machine finish what it has, and give it nothing more')
    .argument('[agent]')
    .option('--machine <name>', "a machine's agents, checks and deliveries")
    .addHelpText('after', examples('drain claude', 'drain --machine build-2'))
    .action((agent, { machine }) => {
      const name = agent ?? machine;
      if (name === undefined || (agent !== undefined && machine !== undefined))
        throw new InputError('usage', AGENT_OR_MACHINE);
      return give(
        program,
        { action: 'drain', agent, machine },
        (yard) => (machine === undefined ? yard.drain(name) : yard.drainMachine(name)),
        `Draining ${name}. To undo it: yardmaster resume ${machine === undefined ? '' : '--machine '}${name}`,
      );
    });
}

export function endRest(program: Program): void {
  program
    .command('end-rest')
    .description('let an agent that rests on a quota start again at once')
    .argument('<agent>')
    .addHelpText('after', examples('end-rest claude'))
    .action((agent) =>
      give(program, { action: 'end-rest', agent }, (yard) => yard.endRest(agent), `Ended the rest of ${agent}.`),
    );
}

export function rebuild(program: Program): void {
  program
    .command('rebuild')
    .description('have the orchestrator read its slots and queue back from the tasks')
    .addHelpText('after', examples('rebuild'))
    .action(() =>
      give(program, { action: 'rebuild' }, (yard) => yard.rebuild(), 'Rebuilding. Running attempts are not disturbed.'),
    );
}
