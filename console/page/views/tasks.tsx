import { useRef } from 'preact/hooks';
import type { TaskPage, TaskSummary } from '../../../client/index.js';
import { TASK_STATUSES } from '../../../core/task/states.js';
import { plural, printable } from '../../../core/util/text.js';
import type { Found } from '../../tasks/search.js';
import { get } from '../api.js';
import { age, cost, hrefOf, taskHref, when } from '../format.js';
import { useLive } from '../hooks.js';
import { Badge, Empty, Loaded, type View } from '../parts/parts.js';

const PAGE = 100;

/** All that it shows follows from the address, so Back, a reload and a link show the same. */
export function TasksView({ query, open }: { query: URLSearchParams; open: (href: string) => void }): View {
  const [q, status] = [query.get('q') ?? '', TASK_STATUSES.find((one) => one === query.get('status'))];
  const page = Math.max(1, Math.floor(Number(query.get('page'))) || 1);
  const whose = { submitter: query.get('submitter') ?? undefined, repo: query.get('repo') ?? undefined };
  const live = useLive(JSON.stringify([q, status, whose, page]), () =>
    get<Found>('/search', { ...whose, q, status, offset: (page - 1) * PAGE, limit: PAGE }),
  );
  // The last answer stays while the next is on its way, or the list would flash at every letter.
  const last = useRef(live.data);
  last.current = live.data ?? last.current;
  return (
    <div class="sheet" aria-busy={!live.data}>
      <header class="heading">
        <h1>Tasks</h1>
        <a href={hrefOf('changes')}>Changes of policy and traffic</a>
      </header>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by id, title, label or prompt"
        maxLength={500}
        value={q}
        onInput={({ currentTarget }) => open(hrefOf('tasks', { ...whose, q: currentTarget.value, status }))}
      />
      <Loaded live={{ ...live, data: live.error ? live.data : last.current }}>
        {({ tasks, total, totals, submitters, repos }) => (
          <>
            <p class="options">
              {(['submitter', 'repo'] as const).map((key) => (
                <select
                  aria-label={key === 'repo' ? 'Repository' : 'Submitter'}
                  value={whose[key] ?? ''}
                  onChange={({ currentTarget }) =>
                    open(hrefOf('tasks', { ...whose, q, status, [key]: currentTarget.value || undefined }))
                  }
                >
                  <option value="">{key === 'repo' ? 'Every repository' : 'Every submitter'}</option>
                  {(key === 'repo' ? repos : submitters).map((name) => (
                    <option value={name}>{printable(name)}</option>
                  ))}
                </select>
              ))}
            </p>
            <nav class="options" aria-label="States">
              <a
                class="button"
                href={hrefOf('tasks', { ...whose, q })}
                aria-current={status === undefined || undefined}
              >
                all {Object.values(totals).reduce((sum, count) => sum + count, 0)}
              </a>
              {TASK_STATUSES.filter((one) => totals[one] || one === status).map((one) => (
                <a
                  class="button"
                  href={hrefOf('tasks', { ...whose, q, status: one })}
                  aria-current={one === status || undefined}
                >
                  {one.replace('-', ' ')} {totals[one] ?? 0}
                </a>
              ))}
            </nav>
            {tasks.length > 0 ? (
              <Table tasks={tasks} />
            ) : q || status || whose.submitter || whose.repo || page > 1 ? (
              <Empty title="No task matches">A task has to have every word.</Empty>
            ) : (
              <Empty title="No tasks yet">
                <a href={hrefOf('new')}>Hand in some work</a>, or use <code>yardmaster submit</code>.
              </Empty>
            )}
            {total > 0 && (
              <p class="heading">
                <span class="faint" role="status">
                  {total > PAGE &&
                    tasks.length > 0 &&
                    `${(page - 1) * PAGE + 1} to ${(page - 1) * PAGE + tasks.length} of `}
                  {plural(total, 'task')}
                </span>
                <span class="buttons">
                  {page > 1 && (
                    <a class="button" href={hrefOf('tasks', { ...whose, q, status, page: page - 1 })}>
                      Previous
                    </a>
                  )}
                  {total > page * PAGE && (
                    <a class="button" href={hrefOf('tasks', { ...whose, q, status, page: page + 1 })}>
                      Next
                    </a>
                  )}
                </span>
              </p>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

export function ChangesView({ query }: { query: URLSearchParams }): View {
  const from = query.get('cursor') ?? undefined;
  const live = useLive(`${from}`, () => get<TaskPage>('/tasks', { changes: true, limit: PAGE, cursor: from }));
  return (
    <div class="sheet">
      <h1>Changes of policy and traffic</h1>
      <Loaded live={live}>
        {({ tasks, cursor }) => (
          <>
            {tasks.length > 0 ? <Table tasks={tasks} /> : <Empty title="No changes here" />}
            {cursor !== null && <a href={hrefOf('changes', { cursor })}>Earlier ones</a>}
          </>
        )}
      </Loaded>
    </div>
  );
}

function Table({ tasks }: { tasks: readonly TaskSummary[] }): View {
  return (
    <table class="card">
      <thead>
        <tr>
          <th>Task</th>
          <th>State</th>
          <th class="roomy">Agent</th>
          <th class="roomy number">Cost</th>
          <th class="number">Age</th>
        </tr>
      </thead>
      <tbody>
        {tasks.map(({ id, title, labels, status, agent, spend, submittedAt }) => (
          <tr key={id}>
            <td class="grow">
              <a href={taskHref(id)}>{printable(title)}</a> <code class="faint">{id}</code>{' '}
              {labels.map((label) => (
                <span class="label roomy faint">{printable(label)}</span>
              ))}
            </td>
            <td>
              <Badge word={status} />
            </td>
            <td class="roomy">{agent}</td>
            <td class="roomy number">{cost(spend)}</td>
            <td class="number faint" title={when(submittedAt)}>
              {age(submittedAt)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
