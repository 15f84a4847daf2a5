import type { Fleet, FleetAgent } from '../../../client/index.js';
import { max, sum } from 'd3-array';
import { DAY, formatMs } from '../../../core/util/duration.js';
import type { AgentTimeline } from '../../../core/analysis/report/timeline.js';
import { get, may, type Me, post } from '../api.js';
import { clock, cost, localised, taskHref, when } from '../format.js';
import { useLive } from '../hooks.js';
import { Action } from '../parts/action.js';
import { Badge, Figure, Loaded, Notice, Section, toneOf, type View } from '../parts/parts.js';
import { Machines } from './machines.js';

type Order = (action: string, agent?: string) => Promise<unknown>;

const MAX_SLOTS_DRAWN = 24;

export function FleetView({ me }: { me: Me }): View {
  const live = useLive('fleet', () => get<Fleet>('/fleet'), 1500);
  const order: Order | undefined = may(me, 'operate')
    ? (action, agent) => post('/fleet/orders', { action, agent }).finally(live.refresh)
    : undefined;
  return (
    <div class="sheet">
      <header class="heading">
        <h1>Fleet</h1>
        {order && live.data && (
          <Action meaning={`${live.data.paused}`} act={() => order(live.data?.paused ? 'resume' : 'pause')}>
            {live.data.paused ? 'Resume the pool' : 'Pause the pool'}
          </Action>
        )}
      </header>
      <Loaded live={live}>
        {({ agents, machines, lanes, queued, halted, troubles, spentToday, policyVersion, trial }) => (
          <>
            {halted && <Notice>Nothing starts: {localised(halted)}.</Notice>}
            {troubles.map(({ subject, message }) => (
              <Notice key={subject} tone="bad">
                {localised(message)}
              </Notice>
            ))}
            <dl class="figures">
              <Figure
                name="Slots at work"
                period="now"
                value={`${sum(agents, ({ load }) => load)} of ${sum(agents, ({ capacity }) => capacity)}`}
              />
              <Figure name="Queued" period="now" value={`${queued}${lanes.some(({ more }) => more) ? '+' : ''}`} />
              <Figure
                name="Spent"
                period={`since ${when(Math.floor(Date.now() / DAY) * DAY)}, the daily budget's day`}
                value={cost(spentToday) || 'unknown'}
              />
              <Figure
                name="Policy"
                period="in force"
                value={trial ? `${policyVersion}, ${trial.version} on ${trial.share}%` : `version ${policyVersion}`}
              />
            </dl>
            <Section title="Agents">
              {agents.length === 0 && <p class="faint">The policy has no agents.</p>}
              <div class="agents">
                {agents.map((agent) => (
                  <Agent key={agent.name} agent={agent} order={order} />
                ))}
              </div>
            </Section>
            <Machines
              machines={machines}
              order={order && ((action, machine) => post('/fleet/orders', { action, machine }).finally(live.refresh))}
            />
            <Section title="Queue">
              {lanes.length === 0 && <p class="faint">No task waits for a slot.</p>}
              {lanes.map((lane) => (
                <p class="verdict">
                  <span class="badge plain">
                    {lane.queued}
                    {lane.more && '+'}
                  </span>
                  <span>for {localised(lane.waitingFor)}</span>
                </p>
              ))}
            </Section>
          </>
        )}
      </Loaded>
      <Timeline />
    </div>
  );
}

type Condition = [word: string, label: string, why?: string];

/** All that keeps it from work. A drain, a rest and a breaker are apart, and each has its own end. */
function conditionsOf(agent: FleetAgent): Condition[] {
  const { worker, drained, breaker, breakerCause, breakerUntil, restingUntil, weight, failing, state } = agent;
  const probe = breaker === 'open' ? `From ${when(breakerUntil ?? 0)}, one task probes it.` : 'One task probes it.';
  const conditions: (Condition | false)[] = [
    drained && ['drained', 'drained', 'It takes nothing until it is resumed.'],
    state.startsWith('machine ') && ['drained', 'drained', `Its ${state}.`],
    state.startsWith('its machine ') && ['resting', 'machine rests', `I${state.slice(1)}.`],
    worker === null && ['offline', 'no worker', 'No worker serves it.'],
    breaker !== 'closed' && [breaker, `breaker ${breaker}`, `${probe} It failed with ${breakerCause}`],
    restingUntil !== null && ['resting', 'resting', `It rests until ${when(restingUntil)}, as its quota ran out.`],
    weight === 0 && ['drained', 'weight 0', 'It takes only tasks that name it.'],
    state.startsWith('quota ') && ['resting', 'at its quota', `Its ${state}.`],
    breaker === 'closed' && failing > 1 && ['flaky', 'failing', `Its last ${failing} tasks have failed.`],
  ];
  const found = conditions.filter((condition) => condition !== false);
  return found.length > 0 ? found : [[state, state]];
}

function Agent({ agent, order }: { agent: FleetAgent; order: Order | undefined }): View {
  const { name, kind, capacity, load, tasks, weight, quota, capabilities, drained, breaker, restingUntil } = agent;
  const conditions = conditionsOf(agent);
  const drawn = Math.min(capacity, MAX_SLOTS_DRAWN);
  const orders = Object.entries({
    'end-rest': restingUntil !== null && 'End the rest',
    resume: (drained || breaker !== 'closed') && 'Resume',
    drain: !drained && 'Drain',
  }).filter((entry): entry is [string, string] => entry[1] !== false);
  return (
    <div class="agent card">
      <p class="heading">
        <strong>{name}</strong>
        <span class="buttons">
          {conditions.map(([word, label]) => (
            <Badge word={word}>{label}</Badge>
          ))}
        </span>
      </p>
      <p class="slots" role="img" aria-label={`${load} of ${capacity} slots taken`}>
        {Array.from({ length: drawn }, (_, index) => (
          <i class={index < (load * drawn) / capacity ? 'taken' : ''} />
        ))}
      </p>
      {conditions.map(([, , why]) => why && <p class="words">{localised(why)}</p>)}
      <p class="facts">
        {tasks.slice(0, 6).map((id) => (
          <a href={taskHref(id)}>{id}</a>
        ))}
        {tasks.length === 0 ? 'Idle' : tasks.length > 6 && `and ${tasks.length - 6} more`}
      </p>
      <p class="heading">
        <span class="faint">
          {[kind, weight !== 1 && `weight ${weight}`, quota && `quota ${quota}`, capabilities.join(', ')]
            .filter(Boolean)
            .join(' · ')}
        </span>
        {order && (
          <span class="buttons">
            {orders.map(([action, label]) => (
              <Action meaning={orders.join()} label={`${label}: ${name}`} act={() => order(action, name)}>
                {label}
              </Action>
            ))}
          </span>
        )}
      </p>
    </div>
  );
}

const ROW_PX = 16;

function Timeline(): View {
  const live = useLive('timeline', () => get<{ now: string; agents: AgentTimeline[] }>('/fleet/timeline'), 5000);
  const legend = Object.entries({
    running: 'running',
    succeeded: 'succeeded',
    failed: 'failed',
    throttled: 'throttled',
  });
  return (
    <Section
      title="Timeline, of up to 12 hours"
      aside={
        <span class="facts">
          {legend.map(([word, label]) => (
            <span class={`key ${toneOf(word)}`}>{label}</span>
          ))}
        </span>
      }
    >
      <Loaded live={live}>
        {({ now, agents }) => {
          const untilMs = Date.parse(now);
          const spanMs = Math.max(
            1000,
            max(agents, ({ spans }) => max(spans, ({ startedAt }) => untilMs - Date.parse(startedAt))) ?? 0,
          );
          const share = (ms: number): string => `${(100 * ms) / spanMs}%`;
          return agents.length === 0 ? (
            <p class="faint">No agent has worked in the last 12 hours.</p>
          ) : (
            <div class="timeline card">
              {agents.map(({ agent, rows, spans }) => (
                <>
                  <span>{agent}</span>
                  <div class="track" style={{ height: `${rows * ROW_PX}px` }}>
                    {spans.map(({ task, outcome, startedAt, endedAt, row }) => {
                      const [fromMs, ms] = [Date.parse(startedAt), Date.parse(endedAt) - Date.parse(startedAt)];
                      const style = {
                        left: share(fromMs - untilMs + spanMs),
                        width: share(ms),
                        top: `${row * ROW_PX}px`,
                      };
                      return (
                        <a
                          class={toneOf(outcome)}
                          style={style}
                          href={taskHref(task)}
                          tabIndex={-1}
                          aria-label={`${task}: ${outcome}`}
                          title={`${task}: ${outcome}, ${formatMs(ms)}`}
                        />
                      );
                    })}
                  </div>
                </>
              ))}
              <span />
              <p class="heading faint">
                <time>{clock(untilMs - spanMs)}</time>
                <time>{clock(untilMs - spanMs / 2)}</time>
                <span>now</span>
              </p>
            </div>
          );
        }}
      </Loaded>
    </Section>
  );
}
