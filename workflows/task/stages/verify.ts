import type { Subject } from '../../../activities/tester/tester.js';
import { branchOf } from '../../../core/protocol/names.js';
import {
  baseFailure,
  type CheckResult,
  type Evidence,
  failedChecks,
  flakyChecks,
  testsFailWithoutChange,
  verdictOf,
  withHindrance,
  type Work,
} from '../../../core/review/evidence.js';
import { type CodePlan, isCodePlan, type Plan } from '../../../core/task/plan.js';
import { listSome, plural } from '../../../core/util/text.js';
import { control } from '../../shared/control.js';
import type { Advised } from '../advice/ask.js';
import { secondOpinion } from '../advice/second-opinion.js';
import { forestall } from '../dependencies/conflicts.js';
import { buildBase, restack } from '../dependencies/predecessors.js';
import { type Next, repoRemoved } from '../next.js';
import { repoRoles } from '../roles.js';
import type { RunWith } from '../run.js';
import type { TaskState } from '../state.js';

type Verifying = Advised & RunWith<'dependencies'>;

/** The Tester and the Reviewer look at the work, and their verdict says where it goes. */
export async function verify(run: Verifying): Promise<Next> {
  const { task, plan, rounds, dependencies } = run;
  const { view, trail } = run.state;
  if (dependencies.moved.length > 0 || run.state.unheard.length > 0) return { to: 'queued' };
  view.tested = null;
  await plan.refresh();
  if (rounds.brokenBase === 'found' && isCodePlan(plan.now)) {
    // A person has said to try again, so the branch may have been mended.
    rounds.markBase(undefined);
    if (!dependencies.isEmpty) await buildBase(run, true);
    const conflicts = await restack(run, plan.now);
    if (conflicts.length > 0 || !view.work) return { to: 'queued', findings: conflicts };
  }
  const evidence = task.repo === undefined ? await examineJob(run.state, plan.now) : await examineCode(run);
  if (!evidence) return repoRemoved(task);

  evidence.findings.push(...rounds.held);
  view.evidence = evidence;
  const findings = [...failedChecks(evidence.checks, rounds.brokenBase === 'own'), ...evidence.findings];
  const verdict = verdictOf(findings, rounds.isAmended ? 'always' : plan.now.approval);
  const problem = verdict.kind === 'rework' ? undefined : baseFailure(task.repo ?? '', evidence.checks);
  if (problem) {
    rounds.markBase('found', failedChecks(evidence.checks, true));
    return { to: 'escalated', problem };
  }
  const { digest, commit, stat, opinion, destination } = evidence;
  const data = {
    verdict: verdict.kind,
    digest,
    commit,
    destination: destination ?? undefined,
    stat,
    opinion,
    policyVersion: plan.now.policyVersion,
    rules: findings.map(({ rule }) => rule),
  };
  const message = { pass: 'Passed.', ask: 'A person should decide.', rework: 'Needs rework.' }[verdict.kind];
  const remarks = evidence.findings.map((finding) => finding.message);
  trail.note('reviewer', 'reviewed', [message, ...remarks].join(' '), data);

  if (verdict.kind === 'rework') return { to: 'queued', findings: verdict.findings };
  if (dependencies.moved.length > 0 || run.state.unheard.length > 0) return { to: 'queued' };
  // What can land at once does so, and those that wait give way to it.
  const waits = verdict.kind === 'ask' || dependencies.undelivered.length > 0;
  const detour = waits ? await forestall(run) : undefined;
  if (detour) return detour;
  if (dependencies.moved.length > 0 || run.state.unheard.length > 0) return { to: 'queued' };
  view.tested = view.work;
  if (verdict.kind === 'pass') return { to: 'delivering' };
  const { rivalsAhead } = dependencies;
  const order = rivalsAhead.length > 0 ? ` It is built on ${listSome(rivalsAhead)}, to land after that.` : '';
  return { to: 'atGate', evidence, reason: verdict.reason + order };
}

async function examineJob(state: TaskState, plan: Plan): Promise<Evidence> {
  const gate = state.nextGate;
  const { result } = state.view;
  state.enter('testing', 'the check of its result');
  const checks = await control('Tester: check the result').testJob({ result, schema: plan.resultSchema });
  noteChecks(state, plan, checks, null);
  const review = await control('Reviewer').reviewJob({ result, gate, idempotent: plan.idempotent });
  return { ...review, commit: null, destination: null, checks };
}

async function examineCode(run: Verifying): Promise<Evidence | undefined> {
  const { task, state, rounds } = run;
  const [plan, gate] = [run.plan.now, state.nextGate];
  const { work: saved, evidence: earlier } = state.view;
  if (!isCodePlan(plan) || !saved) return undefined;
  const { work, checks } = await test(state, plan, { task: task.id, repo: plan.repo, work: saved });
  const subject = { task: task.id, repo: plan.repo, work };
  const commit = work.commit.slice(0, 10);
  run.plan.markVerified(plan);

  state.enter('reviewing', `the review of ${commit}`);
  const reviewer = repoRoles(state.pool, plan, { summary: `Reviewer: review ${commit}` });
  // Work that is redone alike within a second gets the same commit, so only the round tells it from a second look.
  const isSecondLook = earlier?.commit === work.commit && rounds.lastReviewed === rounds.number;
  const sentBack = isSecondLook ? null : (earlier?.commit ?? null);
  const { conflict, approved } = rounds;
  const { unsigned, ...review } = await state.saveAndWait(
    reviewer.review({
      ...subject,
      gate,
      sentBack,
      conflict,
      approved,
      testsFailWithoutChange: testsFailWithoutChange(checks),
    }),
  );
  rounds.markReviewed();
  // An agent's time is not spent on work that goes back anyway.
  const isSound = checks.every(({ passed }) => passed) && review.findings.every(({ effect }) => effect !== 'rework');
  const { opinion, findings = [] } = isSound ? await secondOpinion(run, plan, work) : {};
  const isOffered = isSound && findings.every(({ effect }) => effect !== 'rework');
  const signed = unsigned && isOffered ? await sign(state, plan, subject) : undefined;
  const { deliver, branch, remote } = plan.repo;
  const at = remote === undefined ? '' : ` at ${remote}`;
  const destination = {
    merge: `merged into ${branch}${at}`,
    branch: `pushed to ${branchOf(task.id)}${at}`,
    pr: `proposed for ${branch}${at} in a pull request`,
  }[deliver];
  return {
    ...review,
    findings: [...withHindrance(review.findings, state.view.attempts.at(-1)), ...flakyChecks(checks), ...findings],
    commit: work.commit,
    destination,
    checks,
    opinion,
    lastRound: rounds.seen ?? undefined,
    ...signed,
  };
}

/** The repository's commit hooks come first, and may replace the work. */
async function test(
  state: TaskState,
  plan: CodePlan,
  subject: Subject,
): Promise<{ work: Work; checks: CheckResult[] }> {
  const commit = subject.work.commit.slice(0, 10);
  state.enter('testing', `the checks of ${commit}, on a worker that has ${plan.repo.name}`);
  const tester = repoRoles(state.pool, plan, { summary: `Tester: check ${commit}` });
  const results = await state.saveAndWait(tester.test(subject));
  const work = (state.view.work = results[0]?.made ?? subject.work);
  if (work !== subject.work) {
    const message = `The commit hooks made ${work.commit.slice(0, 10)} of ${commit}.`;
    state.trail.note('tester', 'committed', message, { commit: work.commit, from: subject.work.commit });
  }
  const checks = results.map(({ made, ...check }) => check);
  noteChecks(state, plan, checks, work.commit);
  return { work, checks };
}

async function sign(state: TaskState, plan: CodePlan, subject: Subject): Promise<Pick<Evidence, 'commit' | 'digest'>> {
  const from = subject.work.commit;
  const signer = repoRoles(state.pool, plan, { summary: `Implementer: sign ${from.slice(0, 10)}` });
  const { work, digest } = await state.saveAndWait(signer.sign({ ...subject, gate: state.nextGate }));
  state.view.work = work;
  const message = `Signed ${from.slice(0, 10)}, which makes it ${work.commit.slice(0, 10)}.`;
  state.trail.note('implementer', 'signed', message, { commit: work.commit, from });
  return { commit: work.commit, digest };
}

function noteChecks(state: TaskState, plan: Plan, checks: CheckResult[], commit: string | null): void {
  const failed = checks.find(({ passed }) => !passed);
  const passed = checks.length > 0 ? `${plural(checks.length, 'check')} passed.` : 'No checks ran.';
  const where = checks[0]?.machine === undefined ? '' : ` (on ${checks[0].machine})`;
  const data = { commit, setup: plan.repo?.setup, checks: checks.map(({ output, ...check }) => check) };
  state.trail.note('tester', 'tested', `${failed ? `Failed: ${failed.command}` : passed}${where}`, data);
}
