import { stringify } from 'yaml';
import { ACP_PROGRAMS } from '../../core/agents/acp-programs.js';
import type { Dialect } from '../../core/agents/dialect.js';
import { DIALECTS } from '../../core/agents/kinds.js';

export interface FoundRepo {
  name: string;
  url: string;
  branch: string;
  setup?: string;
  checks: string[];
}

type KnownAgent = Pick<Dialect, 'program' | 'kind' | 'template'>;

export const KNOWN_AGENTS: KnownAgent[] = [
  ...DIALECTS,
  ...Object.entries(ACP_PROGRAMS).map(([program, args]) => ({
    program,
    kind: 'acp',
    template: [
      `run: [${[program, ...args].join(', ')}]`,
      `ownLogin: true # use the login that ${program} has on this machine; or false, with a key under env`,
    ],
  })),
];

export const agentText = ({ program, kind, template }: KnownAgent, name: string = program): string =>
  [`  ${name}:`, `kind: ${kind}`, 'capacity: 1 # tasks at once', 'capabilities: [code]', ...template].join('\n    ');

const ECHO_AGENT = `  echo:
    kind: command
    run: [cat] # any program: it reads the task as JSON on stdin, and edits the folder that it starts in
  # claude: { kind: claude-code, capabilities: [code] }
  # codex: { kind: codex, capabilities: [code] }
`;

const NO_REPO = `# repos:
#   shop: { url: ../shop, branch: main, setup: npm ci, checks: [npm test] }
`;

const scalar = (text: string): string => stringify(text, { lineWidth: 0 }).trimEnd();

function repoText({ name, url, branch, setup, checks }: FoundRepo): string {
  return `repos:
  ${scalar(name)}:
    url: ${scalar(url)} # agents work on a private clone, never in this folder
    branch: ${scalar(branch)}
    ${setup === undefined ? '# setup: npm ci' : `setup: ${scalar(setup)}`} # runs before the agent, and before the checks
    checks: [${checks.map(scalar).join(', ')}] # shell lines, run on a clean checkout; with none, a person is always asked
    protected: [".github/**", yardmaster.yaml, AGENTS.md] # touching these always needs a person
    deliver: branch # to yardmaster/ID; or merge, or pr
    # reviewer: review # a second agent, one with this capability, reviews each change
    approval: always # or risky, or never
    reworkRounds: 2
`;
}

export function configText(agents: readonly KnownAgent[], repo: FoundRepo | undefined, offset: number): string {
  return `# Yardmaster's configuration. Relative paths start at this file.
# The first "yardmaster up" makes the rules in it the pool's policy. After editing them, run "yardmaster policy apply".
version: 1
pool: default

# The embedded Temporal server and its Web UI, on loopback. The console is at port 8240, or at consolePort.
server: { port: ${7233 + offset}, uiPort: ${8233 + offset} }

agents:
${agents.map((agent) => `${agentText(agent)}\n`).join('') || ECHO_AGENT}
${repo ? repoText(repo) : NO_REPO}
# Agents, setup and checks run in a sandbox: they have the network and your toolchains, but not your files or local ports.
# sandbox: { network: ["*", "localhost:5432"], read: [~/fixtures] }

# After the last attempt, a task waits for a person.
retry: { attempts: 3, initial: 1s, factor: 2, max: 5m }

# limits:
#   budget: { usd: 5 } # for each task
#   daily: { usd: 100 } # for the pool
`;
}

export const AGENTS_MD = `# Working here under Yardmaster

Yardmaster hands out tasks in this repository to coding agents, and nobody watches while they run. If your prompt ends
with "Ground rules", this page is about you.

## Roles

| Role        | Who          | Does                                                              |
| ----------- | ------------ | ----------------------------------------------------------------- |
| Planner     | Yardmaster   | Admits the task, and fixes its criteria and limits                |
| Implementer | **You**      | Edits the files in a private checkout                             |
| Tester      | Yardmaster   | Commits your edits, and runs the checks on a clean checkout       |
| Reviewer    | Yardmaster   | Reads the diff, and passes it, sends it back, or asks a person    |
| Monitor     | Yardmaster   | Stops a run that is silent or late, and hands its edits to another |
| Approver    | A person     | Approves, rejects, or sends the work back with a note             |

## Limits

- Do the task and no more. A large change waits longer for its approval.
- Run the tests yourself. You are in a sandbox, with a HOME of your own, and need ask for nothing.
- Stay inside the folder that you start in. Do not commit, push, or switch branches.
- Ignored files are not committed, so the checks will not see them.
- Do not remove, skip or weaken tests or checks. Every change to them is pointed out to the approver.
- Leave protected paths alone unless the task needs them. Your prompt lists them.
- Put no key, token or password in a file. Such a change is sent back.
- Never approve, reject or submit tasks, and do not talk to Temporal.
- You may be going on from another agent's unfinished work. Look at the last commit first.
- If your prompt has feedback, answer every point of it. If the task cannot be done, change nothing and say why.
- Ask only where a wrong guess would be costly. If you do only part of the task, say so.
`;
