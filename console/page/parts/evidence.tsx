/** What a person needs in order to decide. */
import { describeTests } from '../../../core/review/evidence.js';
import type { ComponentChildren } from 'preact';
import type { ChangeDetails, Evidence, TaskDetails } from '../../../client/index.js';
import { directionsIn } from '../../../core/review/directions.js';
import { formatMs } from '../../../core/util/duration.js';
import { formatSpend } from '../../../core/task/spend.js';
import { plural, printable } from '../../../core/util/text.js';
import { attemptsOf, submitterOf } from '../../../core/task/view.js';
import { localised, taskHref, when } from '../format.js';
import { Markdown } from './markdown.js';
import { Badge, Notice, Outside, Section, type View, Words } from './parts.js';

export function Heading({ task, linksToTask = false }: { task: TaskDetails; linksToTask?: boolean }): View {
  const { id, title, status, repo, type, agent, attempts, spend, labels, change, link, pullRequest, priority } = task;
  const facts = [
    repo ?? type,
    priority !== 'normal' && `${priority} priority`,
    agent && `${agent}, ${plural(attemptsOf(task).length, 'attempt')}`,
    attempts.length > 0 && formatSpend(spend),
    task.task?.after && `after ${task.task.after.join(', ')}`,
    (submitterOf(task) ?? change) && `by ${submitterOf(task) ?? change?.proposer}`,
  ];
  return (
    <header class="title">
      <h1>{printable(task.task?.title ?? title)}</h1>
      <p class="facts">
        <Badge word={task.gate?.asks ? 'question' : status} />
        <code>{id}</code>
        {facts.map((fact) => fact && <span>{printable(fact)}</span>)}
        {labels.map((label) => (
          <span class="label">{printable(label)}</span>
        ))}
      </p>
      <p class="facts">
        {linksToTask && <a href={taskHref(id)}>Trail and log</a>}
        <Outside href={task.task?.url}>Ticket</Outside>
        <Outside href={pullRequest?.url}>Pull request</Outside>
        <Outside href={link}>History in Temporal</Outside>
      </p>
    </header>
  );
}

/** Its children take the place of a question's options. */
export function Case({ task, children }: { task: TaskDetails; children?: ComponentChildren }): View {
  const { gate, diagnosis, evidence, change, result, partial, question, summary } = task;
  return (
    <>
      {partial && <Notice tone="bad">No worker answers, so the evidence cannot be shown.</Notice>}
      {question && (
        <Section title="The agent asks">
          <div class="said card">
            <Markdown text={question.text} />
            {children || <List items={question.options} />}
          </div>
        </Section>
      )}
      {summary !== null && summary !== question?.text && (
        <Section title="In the agent's words">
          <div class="said card">
            <Markdown text={summary} />
          </div>
        </Section>
      )}
      <Directions task={task} />
      {gate && !question && (
        <div class={`gate ${gate.risk}`}>
          <p class="facts">
            <strong>{gate.kind === 'approval' ? `Approval, ${gate.risk} risk` : 'Escalation'}</strong>
            <code title="A decision counts only for this digest">{gate.digest}</code>
          </p>
          <Words text={localised(gate.reason)} />
          {gate.kind === 'approval' && evidence?.destination && (
            <p class="faint">If approved, it is {evidence.destination}.</p>
          )}
          {gate.approvals && <p class="faint">Approved so far by {gate.approvals.join(', ')}.</p>}
        </div>
      )}
      {diagnosis && !question && (
        <Section title="Diagnosis">
          {diagnosis.summary !== gate?.reason && <Words text={localised(diagnosis.summary)} />}
          {diagnosis.evidence.length > 0 && <Words code text={diagnosis.evidence.join('\n')} />}
          <Words text={`Remedy: ${diagnosis.remedy}`} />
        </Section>
      )}
      <div class="columns">
        {change ? <Change change={change} /> : <Brief task={task} />}
        {evidence && <Verdicts evidence={evidence} />}
      </div>
      {result !== null && (
        <Section title="Result">
          <Words code text={textOf(result)} />
        </Section>
      )}
    </>
  );
}

function Directions({ task: { audit } }: { task: TaskDetails }): View {
  return (
    <>
      {directionsIn(audit).map(({ title, at, note, comments }) => (
        <Section title={printable(title)} aside={<time class="faint">{when(at)}</time>}>
          {note && <Words text={note} />}
          <List items={comments.map(({ path, line, text }) => `${path}:${line}: ${text}`)} />
        </Section>
      ))}
    </>
  );
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));

function List({ items }: { items: readonly string[] }): View {
  return items.length > 0 ? (
    <ul>
      {items.map((item) => (
        <li>{printable(item)}</li>
      ))}
    </ul>
  ) : null;
}

function Brief({ task: { task, plan, audit } }: { task: TaskDetails }): View {
  const advice = audit.filter(({ event }) => event === 'consulted').map(({ data }) => data ?? {});
  const contexts = [plan?.context, ...advice.map(({ context }) => context)].filter((text) => typeof text === 'string');
  const criteria = [...(plan?.criteria ?? []), ...advice.flatMap((data) => [data.criteria ?? []].flat().map(textOf))];
  return (
    <div>
      {task && (
        <Section title="Ticket">
          {task.prompt !== undefined && <Markdown text={task.prompt} />}
          {task.payload !== undefined && (
            <details open={task.prompt === undefined}>
              <summary>Payload</summary>
              <Words code text={textOf(task.payload)} />
            </details>
          )}
          {task.prompt === undefined && task.payload === undefined && (
            <p class="faint">A job of type {task.type}, with no input.</p>
          )}
        </Section>
      )}
      {plan && (
        <Section title="Plan">
          {contexts.map((text) => (
            <Words text={text} />
          ))}
          <List items={criteria} />
          <p class="faint">
            Under policy {plan.policyVersion}: up to {plural(plan.retry.attempts, 'attempt')} and{' '}
            {plural(plan.reworkRounds, 'rework round')}.
          </p>
        </Section>
      )}
    </div>
  );
}

function Change({ change: { reason, summary, steps, applied, replay } }: { change: ChangeDetails }): View {
  return (
    <div>
      <Section title="Change">
        <Words text={localised(reason)} />
        <List items={summary} />
      </Section>
      <Section title="Steps">
        {steps.map((step, index) => (
          <p class="verdict">
            <Badge word={index < applied ? 'applied' : 'to come'} />
            <span>{printable(step)}</span>
          </p>
        ))}
      </Section>
      {replay && (
        <Section title="Replay">
          <p class="faint">{replay.summary}</p>
          {replay.measures.length > 0 && (
            <table>
              <thead>
                <tr>
                  <th>Measure</th>
                  <th>In force</th>
                  <th>Proposed</th>
                </tr>
              </thead>
              <tbody>
                {replay.measures.map(({ name, before, after }) => (
                  <tr>
                    <td>{name}</td>
                    <td>{before}</td>
                    <td>{before === after ? after : <strong>{after}</strong>}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          )}
        </Section>
      )}
    </div>
  );
}

const EFFECTS = { rework: 'fault', person: 'look', risk: 'risk' };

function Verdicts({ evidence: { checks, findings, opinion } }: { evidence: Evidence }): View {
  return (
    <div>
      <Section title="Checks">
        {checks.length === 0 && <p class="faint">None ran.</p>}
        {checks.map(({ command, passed, flaky, durationMs, output, machine }) => (
          <>
            <p class="verdict">
              <Badge word={flaky ? 'flaky' : passed ? 'passed' : 'failed'} />
              <code>{printable(command)}</code>
              {durationMs > 0 && (
                <span class="faint took">
                  {formatMs(durationMs)}
                  {machine && `, on ${printable(machine)}`}
                </span>
              )}
            </p>
            {output && <Words code text={output} />}
          </>
        ))}
        {describeTests(checks) && <p>{describeTests(checks)}</p>}
      </Section>
      <Section title="Review">
        {opinion && (
          <p class="verdict">
            <Badge word={opinion.verdict} />
            <span>
              {opinion.agent}: {printable(opinion.summary)}
            </span>
          </p>
        )}
        {findings.map(({ effect, message }) => (
          <p class="verdict">
            <Badge word={effect}>{EFFECTS[effect]}</Badge>
            <span>{printable(message)}</span>
          </p>
        ))}
        {findings.length === 0 && !opinion && <p class="faint">The rules found nothing.</p>}
      </Section>
    </div>
  );
}
