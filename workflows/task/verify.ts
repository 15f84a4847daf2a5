import { repeat } from '../../core/attempt.js';
import { type CheckResult, type Evidence, failedChecks, type Finding, verdictOf } from '../../core/evidence.js';
import { branchOf } from '../../core/names.js';
import { isCodePlan } from '../../core/plan.js';
import { plural } from '../../core/text.js';
import { control, repoRoles } from './roles.js';
import type { Next, TaskRun } from './run.js';

/** The Tester and the Reviewer look at the work, and their verdict says where it goes. */
export async function verify(run: TaskRun): Promise<Next> {
  const { view, trail } = run.record;
  await run.replan();
  const evidence = run.task.repo === undefined ? await examineJob(run) : await examineCode(run);
  if (!evidence) return run.repoRemoved({ step: 'verify' });

  view.evidence = evidence;
  const findings = [...failedChecks(evidence.checks), ...evidence.findings];
  const verdict = verdictOf(findings, run.plan.approval);
  const { digest, commit, stat } = evidence;
  const data = { verdict: verdict.kind, digest, commit, stat, rules: findings.map(({ rule }) => rule) };
  const message = { pass: 'Passed.', ask: 'A person should decide.', rework: 'Needs rework.' }[verdict.kind];
  const remarks = evidence.findings.map((finding) => finding.message);
  trail.note({ role: 'reviewer', event: 'reviewed', message: [message, ...remarks].join(' '), data });

  if (verdict.kind === 'rework') return { step: 'rework', findings: verdict.findings };
  return verdict.kind === 'ask' ? { step: 'approval', reason: verdict.reason } : { step: 'deliver' };
}

async function examineJob(run: TaskRun): Promise<Evidence> {
  const { record, plan, nextGate: gate } = run;
  const { result } = record.view;
  record.move('running', 'test', 'the check of its result');
  const checks = await control('Tester: check the result').testJob({ result, schema: plan.resultSchema });
  noteChecks(run, checks, null);
  const review = await control('Reviewer').reviewJob({ result, gate, idempotent: plan.idempotent });
  return { ...review, commit: null, destination: null, checks };
}

async function examineCode(run: TaskRun): Promise<Evidence | undefined> {
  const { record, plan, task, nextGate: gate } = run;
  const { work, evidence: earlier } = record.view;
  if (!isCodePlan(plan) || !work) return undefined;
  const subject = { task: task.id, repo: plan.repo, work };
  const commit = work.commit.slice(0, 10);

  record.move('running', 'test', `the checks of ${commit}, on a worker that has ${plan.repo.name}`);
  const checks = await record.during(
    repoRoles(record.pool, plan, { summary: `Tester: check ${commit}` }).test(subject),
  );
  noteChecks(run, checks, work.commit);
  run.verifiedUnder = plan;

  record.move('running', 'review', `the review of ${commit}`);
  const reviewer = repoRoles(record.pool, plan, { summary: `Reviewer: review ${commit}` });
  const sentBack = earlier?.commit === work.commit ? null : (earlier?.commit ?? null);
  const review = await record.during(reviewer.review({ ...subject, gate, sentBack, conflict: run.conflict }));
  const { deliver, branch } = plan.repo;
  const destination = deliver === 'merge' ? `merged into ${branch}` : `pushed to ${branchOf(task.id)}`;
  return { ...review, commit: work.commit, destination, checks };
}

function noteChecks({ record }: TaskRun, checks: CheckResult[], commit: string | null): void {
  const failed = checks.find(({ passed }) => !passed);
  const passed = checks.length > 0 ? `${plural(checks.length, 'check')} passed.` : 'No checks ran.';
  const data = { commit, checks: checks.map(({ output, ...check }) => check) };
  record.trail.note({ role: 'tester', event: 'tested', message: failed ? `Failed: ${failed.command}` : passed, data });
}

/** Sends the work back with its findings, or to a person once that has stopped helping. */
export async function rework(run: TaskRun, findings: Finding[]): Promise<Next> {
  await run.replan();
  const { plan } = run;
  const problem = { code: findings[0]?.rule ?? 'rework', message: findings.map(({ message }) => message).join('\n\n') };
  run.repeatedFindings = repeat(run.repeatedFindings, problem);
  run.findings = findings;
  if (!plan.idempotent || run.reworks >= plan.reworkRounds || run.repeatedFindings.times >= plan.escalation.repeats) {
    return { step: 'escalate', problem, resume: { step: 'implement' } };
  }
  run.reworks += 1;
  run.beginRound();
  return { step: 'implement' };
}
