import type { FleetMachine } from '../../../client/index.js';
import { plural, printable } from '../../../core/util/text.js';
import { localised, when } from '../format.js';
import { Action } from '../parts/action.js';
import { Badge, Section, type View } from '../parts/parts.js';

type Order = (action: 'drain' | 'resume', machine: string) => Promise<unknown>;

export function Machines({ machines, order }: { machines: FleetMachine[]; order: Order | undefined }): View {
  return (
    <Section title="Machines">
      <div class="agents">
        {machines.map((machine) => (
          <Machine key={machine.name} machine={machine} order={order} />
        ))}
      </div>
    </Section>
  );
}

function Machine({ machine, order }: { machine: FleetMachine; order: Order | undefined }): View {
  const { name, state, drained, faults, control, agents, repos, checkSlots, release, lastSeen } = machine;
  const seen = state !== 'offline' ? 'seen now' : lastSeen === null ? 'not seen' : `last seen ${when(lastSeen)}`;
  const actions = [
    ...(drained || state === 'resting' ? ['resume' as const] : []),
    ...(drained ? [] : ['drain' as const]),
  ];
  return (
    <div class="machine card">
      <p class="heading">
        <strong>{printable(name)}</strong>
        <Badge word={state} />
      </p>
      {faults.map((fault) => (
        <p class="words">{printable(localised(fault))}</p>
      ))}
      <p class="words">Agents: {agents.join(', ') || 'none'}</p>
      <p class="words">Repositories: {repos.join(', ') || 'none'}</p>
      <p class="heading">
        <span class="faint">
          {[control && 'control', plural(checkSlots, 'check slot'), release, seen].filter(Boolean).join(' · ')}
        </span>
        {order && (
          <span class="buttons">
            {actions.map((action) => {
              const label = action === 'drain' ? 'Drain' : 'Resume';
              return (
                <Action meaning={actions.join()} label={`${label} machine ${name}`} act={() => order(action, name)}>
                  {label}
                </Action>
              );
            })}
          </span>
        )}
      </p>
    </div>
  );
}
