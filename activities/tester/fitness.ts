/**
 * Whether it is this machine that is broken. What fails here without any task's change is tried on the others. If one of
 * them passes, this machine rests from that repository, and tries again until it passes too.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from '../../core/protocol/lookup.js';
import { sha256 } from '../../core/review/digest.js';
import { commandOf } from '../../core/review/evidence.js';
import type { MachineFault } from '../../core/routing/machines/machines.js';
import { backoffMs } from '../../core/scheduling/backoff.js';
import { messageOf, type Problem, succeeds, YardError } from '../../core/util/errors.js';
import { entryOf } from '../../core/util/json.js';
import { clause } from '../../core/util/text.js';
import { openForge } from '../adapters/forges/index.js';
import { redactSecrets } from '../adapters/secrets/secret-scan.js';
import { Secrets } from '../adapters/secrets/secrets.js';
import { diskFault } from '../host/disk.js';
import type { Machine } from '../host/machine.js';
import { runChecks } from './check-run.js';

const PROBES = { backoff: 'exponential', initial: '1s', factor: 1.5, max: '2m', jitter: 0.2 } as const;
const NEVER = new AbortController().signal;

/** The commands are the policy's own, whoever asks. */
export async function passesTrial(machine: Machine, trial: Trial, signal: AbortSignal = NEVER): Promise<boolean> {
  const { of, commands, hooks } = trial;
  const rules = entryOf(machine.membership.pool?.policy.repos ?? {}, trial.repo);
  const known = rules?.checks.map(commandOf) ?? [];
  if (!rules || !(commands ?? []).every((one) => known.includes(one)) || diskFault(machine.config.dataDir))
    return false;
  const repo = { ...rules, name: trial.repo };
  try {
    const clone = machine.clone(repo);
    if (trial.forge) {
      const forge = await openForge(clone.settings, new Secrets(machine.config.secrets.vault), signal, rules.remote);
      return (await forge.canPush()) !== false;
    }
    const tip = await clone.fetchBranch(repo.branch);
    if (!commands) return await succeeds(clone.tryPush());
    if (of && !(await clone.has(of.base))) await clone.obtain(of.task, of.work);
    const run = { task: 'trial', repo, commit: of?.base ?? tip, trusted: false, commands, hooks };
    const slots = machine.checks;
    // With no sandbox, runs share this machine's ports.
    const inSlot = clone.settings.sandbox === false ? 'runAlone' : 'run';
    return (await slots[inSlot](() => runChecks(machine, run, signal), signal)).every(({ passed }) => passed);
  } catch {
    return false;
  }
}

const stopsOf = ({ forge }: Trial): MachineFault['stops'] => (forge ? 'forge' : 'all');

/** All the tasks that meet one failure share one question. */
const questions = new Map<string, Promise<boolean>>();

/**
 * Returns false if some machine gave no answer. Call it with no check slot held, as the machine that is asked may be asking
 * this one.
 */
export function askOthers(machine: Machine, trial: Trial, failure: string, { confirm = false } = {}): Promise<boolean> {
  const { membership, peers } = machine;
  const [{ repo }, stops] = [trial, stopsOf(trial)];
  const rests = membership.rests[stops];
  const ask = async (): Promise<void> => {
    if (!peers || rests.has(repo) || (await peers.sitesWith(repo)).length === 0) return;
    if (confirm && (await passesTrial(machine, trial))) return;
    const site = await peers.whoPasses(trial);
    if (site === undefined || rests.has(repo)) return;
    const other = membership.nameOf(site) ?? 'another machine';
    const said = await redactSecrets(Secrets.of(machine.config).mask(failure));
    await membership.rest({ repo, stops, why: `what passes on ${other} fails here. ${said}` });
    void probe(machine, trial);
  };
  const key = sha256([machine.id, { ...trial, of: trial.of?.base }]);
  const question = questions.get(key) ?? succeeds(ask()).finally(() => questions.delete(key));
  questions.set(key, question);
  return question;
}

/** For a fault that seems to be the repository's. */
export async function doubtMachine(machine: Machine, repo: string, { code, message }: Problem): Promise<void> {
  if (!['setup_failed', 'remote_failed', 'disk_full', 'cannot_confine', 'wrong_remote'].includes(code)) return;
  await askOthers(machine, { repo, commands: code === 'remote_failed' ? undefined : [] }, message, { confirm: true });
}

/** Returns if the forge's refusal is not this machine's own fault. */
export async function doubtToken(machine: Machine, repo: string, { message }: Problem): Promise<void> {
  const isKnown = await askOthers(machine, { repo, forge: true }, message, { confirm: true });
  if (!isKnown || machine.membership.rests.forge.has(repo))
    throw passedOn(machine, `is refused by the forge: ${clause(message, 300)}`);
}

/** The work of a machine that cannot push would be out of the others' reach. */
export async function showPush(machine: Machine, repo: string): Promise<void> {
  const clone = machine.clone(repo);
  if (!(await clone.hasPeer())) return;
  await clone.tryPush().catch(async (error: unknown) => {
    await askOthers(machine, { repo }, messageOf(error), { confirm: true });
    if (machine.membership.rests.all.has(repo)) throw error;
  });
}

async function probe(machine: Machine, trial: Trial): Promise<void> {
  const rests = machine.membership.rests[stopsOf(trial)];
  for (let tries = 1; rests.has(trial.repo); tries++) {
    await sleep(backoffMs(PROBES, tries, machine.id), undefined, { ref: false });
    // The cure may be a commit, so every other try is on the branch's tip.
    const of = tries % 2 === 0 ? undefined : trial.of;
    if (rests.has(trial.repo) && (await passesTrial(machine, { ...trial, of }))) rests.delete(trial.repo);
  }
}

/** Its task asks again, at no cost, and another machine answers. */
export function passedOn({ membership }: Machine, why: string): YardError {
  return new YardError('machine_rests', `Machine ${membership.name} ${why}.`);
}
