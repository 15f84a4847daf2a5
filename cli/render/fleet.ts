import type { Fleet } from '../../client/index.js';
import { type Standing, standingLines } from '../../core/change/policy-standing.js';
import { formatSpend } from '../../core/task/spend.js';
import { clip, listSome, oneLine, printable } from '../../core/util/text.js';
import { style } from '../output.js';
import { table } from './table.js';

export function fleetLines(
  fleet: Fleet,
  standing: Standing,
  link: string | null,
  doing: Record<string, string>,
): (string | false)[] {
  const agents = fleet.agents.map(({ name, kind, load, capacity, weight, capabilities, state, tasks }) => [
    name,
    kind,
    `${load}/${capacity}`,
    String(weight),
    capabilities.join(', ') || '-',
    { text: state, style: state === 'ready' ? 'green' : state === 'full' ? 'cyan' : 'yellow' } as const,
    listSome(tasks),
  ]);
  const machines = fleet.machines.map(({ name, control, state, agents: own, repos, checkSlots, release, lastSeen }) => [
    control ? `${name} (control)` : name,
    { text: state, style: state === 'ready' ? 'green' : 'yellow' } as const,
    listSome(own) || '-',
    listSome(repos) || '-',
    String(checkSlots),
    release ?? '-',
    state === 'offline' ? (lastSeen ?? 'unknown') : 'now',
  ]);
  const drift = standingLines(standing);
  const now = Object.entries(doing);
  const gates = fleet.gates.map(({ task, kind, asks, risk, digest, title }) => [
    task,
    asks ? 'question' : kind,
    risk,
    digest,
    title,
  ]);
  return [
    `Pool ${fleet.pool}, policy version ${fleet.policyVersion}. Today: ${formatSpend(fleet.spentToday)}.`,
    fleet.halted !== null && style('yellow', `Nothing starts: ${fleet.halted}.`),
    ...fleet.troubles.map(({ message }) => style('yellow', oneLine(message, 600))),
    '',
    ...table(['AGENT', 'KIND', 'LOAD', 'WEIGHT', 'CAPABILITIES', 'STATE', 'TASKS'], agents),
    '',
    ...table(['MACHINE', 'STATE', 'AGENTS', 'REPOSITORIES', 'CHECK SLOTS', 'RELEASE', 'LAST SEEN'], machines),
    ...fleet.machines.flatMap(({ faults }) => faults.map((fault) => style('yellow', oneLine(fault, 600)))),
    ...(now.length > 0 ? ['', ...table(['TASK', 'NOW'], now)] : []),
    '',
    fleet.lanes.length === 0 && 'Nothing is queued.',
    ...fleet.lanes.map(
      ({ queued, more, waitingFor }) => `${queued}${more ? ' and more' : ''} queued for ${oneLine(waitingFor, 400)}`,
    ),
    ...(gates.length > 0 ? ['', ...table(['WAITS FOR A PERSON', 'GATE', 'RISK', 'DIGEST', 'TITLE'], gates)] : []),
    drift.length > 0 && '',
    ...drift.map((line) => printable(clip(line, 300))),
    link !== null && `\nWeb UI: ${link}`,
  ];
}
