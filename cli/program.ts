import { Command } from '@commander-js/extra-typings';
import { VERSION } from '../core/protocol/version.js';
import { plan } from './commands/analyse/plan.js';
import { report } from './commands/analyse/report.js';
import { simulate } from './commands/analyse/simulate.js';
import { answer } from './commands/decide/answer.js';
import { approve } from './commands/decide/approve.js';
import { cancel } from './commands/decide/cancel.js';
import { reject } from './commands/decide/reject.js';
import { reschedule } from './commands/decide/reschedule.js';
import { retry } from './commands/decide/retry.js';
import { rework } from './commands/decide/rework.js';
import { amend, checkout } from './commands/decide/takeover.js';
import { tell } from './commands/decide/tell.js';
import { audit } from './commands/operate/audit.js';
import { backup, restore } from './commands/operate/backup.js';
import { keys } from './commands/operate/keys.js';
import { drain, endRest, pause, rebuild, resume } from './commands/operate/orders.js';
import { policy } from './commands/operate/policy.js';
import { tokens } from './commands/operate/tokens.js';
import { traffic } from './commands/operate/traffic.js';
import { openConsole } from './commands/run/console.js';
import { demo } from './commands/run/demo.js';
import { doctor } from './commands/run/doctor.js';
import { init } from './commands/run/init.js';
import { join } from './commands/run/join.js';
import { mcp } from './commands/run/mcp.js';
import { server } from './commands/run/server.js';
import { service } from './commands/run/service.js';
import { up } from './commands/run/up.js';
import { worker } from './commands/run/worker.js';
import { diff } from './commands/tasks/diff.js';
import { fleet } from './commands/tasks/fleet.js';
import { list } from './commands/tasks/list.js';
import { logs } from './commands/tasks/logs.js';
import { schedule } from './commands/tasks/schedule.js';
import { show } from './commands/tasks/show.js';
import { submit } from './commands/tasks/submit.js';
import { transcript } from './commands/tasks/transcript.js';
import { wait } from './commands/tasks/wait.js';
import { why } from './commands/tasks/why.js';
import { examples, type Program } from './context.js';

/** Commands import Temporal and the rest only when they run, so that `--help` and a typing mistake answer at once. */
const GROUPS: Record<string, ((program: Program) => void)[]> = {
  'Run:': [init, doctor, demo, up, join, service, server, worker, openConsole, mcp],
  'Submit and look:': [submit, schedule, list, show, wait, transcript, logs, diff, why, fleet],
  'Decide:': [approve, reject, rework, answer, tell, checkout, amend, retry, reschedule, cancel],
  'Operate:': [pause, resume, drain, endRest, rebuild, policy, keys, tokens, audit, backup, restore],
  'Traffic:': [traffic],
  'Think:': [plan, simulate, report],
};

export function createProgram(): Program {
  const program = new Command('yardmaster')
    .description('A durable dispatcher for fleets of coding agents and jobs, on Temporal.')
    .version(VERSION)
    .option('--config <file>', 'the configuration (default: YARDMASTER_CONFIG, or the nearest yardmaster.yaml)')
    .option('--key <file>', "the private key that signs (default: YARDMASTER_KEY, or the user's own)")
    .option('--json', 'print the result as JSON')
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('(add --help for usage and examples)')
    .helpCommand(false)
    .exitOverride()
    .addHelpText(
      'after',
      examples('demo', 'init && yardmaster up', 'submit "Fix the redirect loop on /login" --repo shop --wait'),
    )
    .addHelpText('after', '\nExit codes: 0 success, 1 failed, 2 bad input, 3 a task needs a person, 4 timed out.');
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of commands) register(program);
  }
  return program;
}
