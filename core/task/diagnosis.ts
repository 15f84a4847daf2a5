import type { Problem } from '../util/errors.js';
import { oneLine, plural } from '../util/text.js';
import type { Attempt } from './attempt.js';
import type { Stage } from './states.js';
import type { Diagnosis } from './view.js';

export interface Case {
  task: string;
  stage: Stage;
  problem: Problem;
  attempts: Attempt[];
}

type Remedy = (task: string, agent: string) => string;

const fixAgent =
  (what: string): Remedy =>
  (task, agent) =>
    `${what}, then: yardmaster resume ${agent} && yardmaster retry ${task}`;
const sharpen: Remedy = (task) =>
  `Read yardmaster diff ${task}, then say what to do differently: yardmaster retry ${task} --note "…"`;
const raiseLimit =
  (key: string): Remedy =>
  (task, agent) =>
    `See where it stopped with yardmaster logs ${task}. Raise ${key.replace('NAME', agent)}, or split the task.`;

/** By error code. */
const mendToken = (task: string): string =>
  `Run yardmaster doctor and mend the token, then: yardmaster retry ${task}. The approval still holds.`;

const REMEDIES: Record<string, Remedy> = {
  auth: fixAgent("Log the agent's program in again, or replace its key"),
  billing: fixAgent("Add credit to the agent's account"),
  cannot_start: fixAgent('Run yardmaster doctor on its machine and install what is missing'),
  cannot_confine: fixAgent('Run yardmaster doctor on its machine, which says how to make the sandbox work'),
  wrong_remote: fixAgent(
    "Make that machine's url name the pool's remote, or move the repository with yardmaster policy apply",
  ),
  secret_missing: fixAgent('Provide the secret to the worker'),
  work_elsewhere: (task) =>
    `Give it to an agent on the machine that has the work: yardmaster retry ${task} --agent NAME`,
  worker_lost: (task) =>
    `Find out why the worker died (the task may exhaust its memory), then: yardmaster retry ${task}`,
  context_overflow: () => 'Split the task, or point to large inputs instead of quoting them, and submit it again.',
  permission_denied: (task, agent) => `Widen agents.${agent}.permissionMode or args, then: yardmaster retry ${task}`,
  disk_full: (task) => `Make room on the disk, or split the task, then: yardmaster retry ${task}`,
  setup_failed: (task) => `Make the repository's setup command pass on its branch, then: yardmaster retry ${task}`,
  signing_failed: (task) => `Run yardmaster doctor and mend the signing of commits, then: yardmaster retry ${task}`,
  cannot_commit: (task) =>
    `The rest of the work is saved, and yardmaster logs ${task} has any edits inside a submodule. Make that part by hand, or mend what yardmaster doctor names. Then: yardmaster retry ${task} --note "…"`,
  question: (task) => `yardmaster answer ${task} "…"`,
  declined: (task) => `If it is right: yardmaster reject ${task}. If not: yardmaster retry ${task} --note "…"`,
  timeout: raiseLimit('agents.NAME.timeout'),
  idle_timeout: raiseLimit('agents.NAME.idleTimeout'),
  worktree_too_large: raiseLimit('storage.worktreeSize'),
  budget_exhausted: (task) => `Raise the cap if the work is worth it: yardmaster retry ${task} --budget-usd AMOUNT`,
  outcome_unknown: (task) =>
    `Check whether it took effect. If not: yardmaster retry ${task}. If so: yardmaster reject ${task}`,
  landed_before: (task) =>
    `If the branch has its work, as after a restore: yardmaster reject ${task}. To land this too: yardmaster retry ${task}`,
  push_rejected: (task) => `Lift what the remote objects to, then: yardmaster retry ${task}. The approval still holds.`,
  deadline_missed: (task) =>
    `To go on without the deadline: yardmaster retry ${task}. To give up: yardmaster reject ${task}`,
  specialist_refused: (task) =>
    `To overrule the objection: yardmaster retry ${task}. To heed it: yardmaster reject ${task}`,
  consult_failed: (task) => `See why with yardmaster show ${task}:consult, then ask again: yardmaster retry ${task}`,
  repo_removed: (task) => `Put the repository back in the policy, then: yardmaster retry ${task}`,
  base_fails: (task) =>
    `Mend the branch, then: yardmaster retry ${task}. If this task is to mend it: yardmaster rework ${task} --note "…"`,
  predecessor_failed: (task) =>
    `To go on without it: yardmaster retry ${task}. If it is dead-lettered, retry it first. To give up: yardmaster reject ${task}`,
  predecessors_conflict: (task) => `Merge the predecessors into the branch by hand, then: yardmaster retry ${task}`,
  plan_failed: (task) =>
    `To ask again: yardmaster retry ${task}. To go on with no plan: yardmaster rework ${task} --note "…"`,
  planner_refused: (task) =>
    `To overrule the objection: yardmaster retry ${task}. To heed it: yardmaster reject ${task}`,
  github_refused: mendToken,
  gitlab_refused: mendToken,
  gitea_refused: mendToken,
  merged_earlier: (task) =>
    `To propose this round too: yardmaster retry ${task}. If the merged one will do: yardmaster reject ${task}`,
  checks_failed: sharpen,
  ci_failed: sharpen,
  agent_review: sharpen,
  merge_conflict: sharpen,
  conflict_markers: sharpen,
  empty_change: (task) =>
    `The agent changed nothing; yardmaster logs ${task} may say why. Then: yardmaster retry ${task} --note "…"`,
  secret: (task) => `Treat the secret as exposed and replace it, then: yardmaster retry ${task} --note "…"`,
};

/** Explains a failure from the task's own record. The remedy follows the most specific cause that is known. */
export function diagnose({ task, stage, problem, attempts }: Case): Diagnosis {
  const failed = attempts.filter(({ error }) => error !== null);
  const last = stage === 'implement' ? failed.at(-1) : undefined;
  const remedy = REMEDIES[problem.code] ?? REMEDIES[last?.error?.code ?? ''];
  const agents = [...new Set(attempts.map(({ agent }) => agent))];
  const tried = agents.length > 0 ? ` after ${plural(attempts.length, 'attempt')} on ${agents.join(', ')}` : '';
  const fallback = `Read yardmaster logs ${task}, then: yardmaster retry ${task} [--note "…"] [--agent NAME]`;
  const lead = { question: 'The agent asks', declined: 'The agent declines, and says' }[problem.code];
  if (lead)
    return {
      summary: `${lead}: ${oneLine(problem.message, 380)}`,
      evidence: [],
      remedy: remedy?.(task, '') ?? fallback,
    };
  return {
    summary: `Stopped at ${stage}${tried}: ${oneLine(problem.message, 240)}`,
    evidence: [
      ...failed.slice(-5).map(({ number, agent, outcome, error }) => {
        return `Attempt ${number} on ${agent}, ${outcome} (${error?.code}): ${oneLine(error?.message ?? '', 240)}`;
      }),
      ...(last ? [] : [problem.message]),
    ],
    remedy: remedy?.(task, last?.agent ?? 'NAME') ?? fallback,
  };
}
