import { answer, examples, type Program, withYard } from '../context.js';

export function fleet(program: Program): void {
  program
    .command('fleet')
    .description('show the agents, the queue and the open gates')
    .addHelpText('after', examples('fleet', 'fleet --json'))
    .action(() =>
      withYard(program, async (yard) => {
        const [state, drift, { fleetLines }] = await Promise.all([
          yard.fleet(),
          yard.drift(),
          import('../render/fleet.js'),
        ]);
        answer(program, { ...state, drift, link: yard.link }, () => fleetLines(state, drift, yard.link));
      }),
    );
}
