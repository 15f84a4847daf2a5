/** One attempt, from an empty folder to saved work and a report. */
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type PQueue from 'p-queue';
import { readAccount } from '../../../core/task/account.js';
import { type AgentReport, failure } from '../../../core/agents/report.js';
import type { Work } from '../../../core/review/evidence.js';
import { converses, takesCode } from '../../../core/routing/needs.js';
import type { AgentSettings } from '../../../core/schemas/config.js';
import type { Assignment, Running } from '../../../core/task/assignment.js';
import { ownerOf } from '../../../core/task/blame.js';
import { toMs } from '../../../core/util/duration.js';
import { clip } from '../../../core/util/text.js';
import { STOPPED } from '../../adapters/agents/agent.js';
import { Conversation } from '../../adapters/agents/conversation.js';
import { createAgent } from '../../adapters/agents/index.js';
import { redactSecrets } from '../../adapters/secrets/secret-scan.js';
import { Secrets } from '../../adapters/secrets/secrets.js';
import { agentConfinement } from '../../host/confinement.js';
import { diskFault, problemOf } from '../../host/disk.js';
import { AttemptLog } from '../../host/logs.js';
import type { Machine } from '../../host/machine.js';
import {
  abandonWorkspace,
  createWorkspace,
  reclaimWorkspace,
  removeWorkspace,
  sizeOnDisk,
} from '../../host/workspace.js';
import { inSlot } from '../../support/slots.js';
import { awakeMs, timerMs } from '../../support/timer.js';
import { doubtMachine } from '../../tester/fitness.js';
import { accountOf, changeOf, closingEvents } from './account.js';
import type { Batches, BatchSeat } from './batch.js';
import { checkOut, type Checkout, checkOutToRead } from './checkout.js';
import { describeComments } from './comments.js';
import { requestFor } from './request.js';
import { TranscriptRecorder } from './transcript.js';
import { Watchdog } from './watchdog.js';

export interface AttemptSpec {
  machine: Machine;
  settings: AgentSettings;
  slots: PQueue;
  batches: Batches;
  assignment: Assignment;
  running: Running;
  signal: AbortSignal;
}

export interface AttemptEnd {
  report: AgentReport;
  work: Work | null;
  /** How long the agent itself ran. */
  timeMs: number;
  commands: string[];
}

/** Never throws: whatever goes wrong becomes the report, with secrets masked. */
export async function runAttempt(spec: AttemptSpec): Promise<AttemptEnd> {
  const { machine, assignment, signal } = spec;
  const secrets = Secrets.of(machine.config);
  const end: AttemptEnd = { report: { ...STOPPED, untouched: true }, work: null, timeMs: 0, commands: [] };
  try {
    // The old agent is stopped, and its edits are saved, before another starts.
    for (const key of assignment.unfinished) {
      await reclaimWorkspace(machine, machine.workspaceOf(assignment.task.id, key)).catch(() => undefined);
    }
    await inSlot(spec.slots, () => inWorkspace(spec, secrets, end), signal);
  } catch (error) {
    const { code, message } = problemOf(machine.config.dataDir, error);
    const { repo } = assignment.plan;
    if (repo && !signal.aborted)
      await Promise.race([doubtMachine(machine, repo.name, { code, message }), once(signal, 'abort')]);
    const failed = failure(
      code === 'cannot_start' || ownerOf(code) !== 'agent' ? 'unavailable' : 'transient',
      code,
      message,
    );
    end.report = { ...end.report, ...(signal.aborted ? STOPPED : failed) };
  }
  const { error, result = null } = end.report;
  const masked = {
    error: error && { ...error, message: await redactSecrets(secrets.mask(error.message)) },
    result: secrets.maskJson(result),
  };
  return { ...end, report: { ...end.report, ...masked } };
}

/** Fills in `end` as it goes, so that what an agent has spent is known even if a later step throws. */
async function inWorkspace(spec: AttemptSpec, secrets: Secrets, end: AttemptEnd): Promise<void> {
  const { machine, settings, assignment, running, signal } = spec;
  const { task, plan, tally: totals } = assignment;
  const scratch = machine.workspaceOf(task.id, running.key);
  const log = new AttemptLog(machine.dirs.logs, task.id, running.key, machine.config.storage.logSize);
  const transcript = new TranscriptRecorder(machine, task.id, running, secrets);
  const context = {
    workspace: scratch,
    cwd: join(scratch, 'tree'),
    tag: machine.tagFor(scratch),
    secrets,
    signal,
    onOutput: (text: string) => log.write(text),
    onCommand: (line: string) => void end.commands.push(clip(line, 300)),
  };
  let pass: Pass | undefined;
  let unsaved = false;
  let seat: BatchSeat | undefined;
  try {
    await secrets.load(settings, ...(plan.repo ? [machine.clone(plan.repo.name).settings] : []));
    // The rest of the folder is Yardmaster's own, and a sandbox does not show it.
    const exchange = join(scratch, 'exchange');
    if (takesCode(settings)) {
      await createWorkspace(machine, scratch);
      await mkdir(exchange, { recursive: true });
    }
    seat = await spec.batches.seat(assignment, scratch);
    const checkout = plan.repo && (await checkOut(machine, assignment, plan.repo, running.key, { ...context, seat }));
    const read = assignment.reading && (await checkOutToRead(machine, assignment.reading, scratch));
    const { pool } = machine.config;
    const request = requestFor(assignment, {
      pool,
      attempt: running.number,
      resumed: checkout?.resumed ?? false,
      warning: checkout?.warning,
      diff: read?.diff ? secrets.mask(read.diff) : null,
      comments: await describeComments(
        plan.repo ? machine.clone(plan.repo) : undefined,
        task.id,
        assignment.comments ?? [],
      ),
    });
    pass = await vaultPass(settings, secrets, task.id);
    signal.throwIfAborted();

    const hasConversation = converses(settings) && !assignment.reading;
    const conversation = hasConversation
      ? new Conversation(join(machine.conversationsOf(task.id), assignment.grant.agent))
      : undefined;
    const watchdog = new Watchdog(settings, assignment);
    const finished = new AbortController();
    const watching = checkpointUntil(finished.signal, machine, scratch, checkout, watchdog);
    const startMs = awakeMs();
    unsaved = checkout !== null;
    try {
      const report = await createAgent(settings).run(request, {
        ...context,
        scratch: exchange,
        extraEnv: pass?.env,
        confinement: agentConfinement(
          machine,
          { name: assignment.grant.agent, settings },
          { workspace: scratch, repo: plan.repo?.name ?? assignment.reading?.repo, exchange },
        ),
        signal: AbortSignal.any([signal, watchdog.signal]),
        readOnly: assignment.reading !== null,
        conversation,
        onEvent: (event) => transcript.add(event),
        instructions: read?.instructions,
        prices: plan.prices,
        budgetUsd: plan.budget.usd === undefined ? undefined : plan.budget.usd - (totals.spend.usd ?? 0),
        onOutput: (text) => {
          watchdog.sawOutput();
          log.write(text);
        },
      });
      end.report = report.outcome === 'cancelled' && !signal.aborted ? { ...report, ...watchdog.verdict } : report;
    } finally {
      end.timeMs = awakeMs() - startMs;
      watchdog.stop();
      finished.abort();
      await watching;
      end.work = checkout?.saved ?? null;
    }

    const fault = end.report.outcome === 'transient' && diskFault(machine.config.dataDir);
    if (fault) end.report = { ...end.report, ...failure('unavailable', fault.code, fault.message) };
    const account = await accountOf(end.report, secrets);
    const saved =
      end.report.error?.code === 'worktree_too_large'
        ? undefined
        : await checkout?.save('all', readAccount(account, 'some'));
    end.work = checkout?.saved ?? null;
    unsaved = false;
    if (saved?.patch)
      log.write(`[yardmaster: these edits are not in the commit]\n${await redactSecrets(secrets.mask(saved.patch))}`);
    if (saved?.omissions.length && end.report.outcome !== 'cancelled') {
      const message = `Part of the work cannot be committed. ${saved.omissions.join(' ')}`;
      end.report = { ...end.report, ...failure('permanent', 'cannot_commit', message) };
    }
    const { denied } = end.report;
    const isEmpty = (end.work && (await checkout?.isEmpty(end.work))) ?? false;
    // A planner's or a reviewer's words are its result, whatever they say.
    end.report.account = assignment.reading
      ? undefined
      : readAccount(account, await changeOf(assignment, checkout, end.report));
    for (const event of closingEvents(end.report)) transcript.add(event);
    if (conversation && !checkout && !end.report.error && !end.report.account?.question)
      await removeWorkspace(machine.conversationsOf(task.id));
    if (denied !== undefined && isEmpty && !account.question && !account.declined) {
      const message = `It changed nothing, and its permissions refused it: ${denied}.`;
      end.report = { ...end.report, ...failure('permanent', 'permission_denied', message) };
    }
  } finally {
    // If Vault is away, the token still ends with its ttl.
    await pass?.revoke().catch(() => undefined);
    log.close();
    await transcript.close();
    // Edits that could not be saved stay on disk, where the janitor tries again.
    await (unsaved ? abandonWorkspace(scratch) : removeWorkspace(scratch)).catch(() => undefined);
    if (!unsaved) await seat?.leave(end.report.outcome === 'succeeded').catch(() => undefined);
  }
}

interface Pass {
  env: Record<string, string>;
  revoke(): Promise<unknown>;
}

async function vaultPass({ vaultToken }: AgentSettings, secrets: Secrets, task: string): Promise<Pass | undefined> {
  if (!vaultToken) return undefined;
  const { vault } = secrets;
  const issued = await vault.issueToken(vaultToken, { task });
  const { address, namespace } = vault.settings;
  const env = {
    VAULT_ADDR: address,
    VAULT_TOKEN: secrets.remember(issued.token),
    ...(namespace && { VAULT_NAMESPACE: namespace }),
  };
  return { env, revoke: () => issued.revoke() };
}

async function checkpointUntil(
  finished: AbortSignal,
  { config: { storage } }: Machine,
  dir: string,
  checkout: Checkout | null,
  watchdog: Watchdog,
): Promise<void> {
  const intervalMs = timerMs(toMs(storage.checkpoint));
  while (await sleep(intervalMs, true, { signal: finished }).catch(() => false)) {
    if ((await sizeOnDisk(dir)) > storage.worktreeSize) {
      watchdog.trip(failure('permanent', 'worktree_too_large', 'Its folder grew past storage.worktreeSize.'));
      return;
    }
    // Files can vanish while git reads them. The next checkpoint will do.
    await checkout?.save('checkpoint').catch(() => undefined);
  }
}
