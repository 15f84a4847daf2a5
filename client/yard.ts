import { QueryNotRegisteredError, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import pMap from 'p-map';
import { diffPolicies, type PolicyDifference } from '../core/change/policy-diff.js';
import { needsAgent, QUERY, SIGNAL } from '../core/protocol/messages.js';
import { orchestratorId } from '../core/protocol/names.js';
import { type Gate, placeInInbox } from '../core/review/decision.js';
import type { Fleet } from '../core/routing/fleet.js';
import type { Trouble } from '../core/routing/health/troubles.js';
import { type Order, subjectOfOrder } from '../core/routing/reducer.js';
import type { InForce } from '../core/schemas/policy.js';
import type { Task } from '../core/schemas/task.js';
import { whyNotApprover } from '../core/security/access.js';
import type { TaskStatus } from '../core/task/states.js';
import type { TaskSummary } from '../core/task/view.js';
import { InputError } from '../core/util/errors.js';
import { entryOf } from '../core/util/json.js';
import { Policies } from './changes/policies.js';
import { Traffic } from './changes/traffic.js';
import { type ConnectOptions, openSession } from './connection/open.js';
import { type Session, stamp } from './connection/session.js';
import { countTasks, type ListOptions, listTasks, type TaskPage } from './tasks/list.js';
import { Schedules } from './tasks/schedules.js';
import type { TaskDetails } from './tasks/show.js';
import { type Progress, type Submitted, Submitter } from './tasks/submit.js';
import { doingOf } from './tasks/doing.js';
import { TaskHandle } from './tasks/task-handle.js';
import { settledFor, waitFor, type WaitOptions } from './tasks/wait.js';

export async function connect(options: ConnectOptions = {}): Promise<Yard> {
  return new Yard(await openSession(options));
}

/** One pool. Get it from `connect`, and `close` it when done. */
export class Yard {
  readonly schedules: Schedules;
  readonly policies: Policies;
  readonly traffic: Traffic;
  readonly #session: Session;
  readonly #submitter: Submitter;

  constructor(session: Session) {
    this.schedules = new Schedules(session);
    this.policies = new Policies(session);
    this.traffic = new Traffic(session);
    this.#session = session;
    this.#submitter = new Submitter(session);
  }

  get pool(): string {
    return this.#session.pool;
  }

  /** This machine's data folder, if it has a configuration. */
  get dataDir(): string | undefined {
    return this.#session.local.dataDir;
  }

  /** The orchestrator's page in the Temporal Web UI. */
  get link(): string | null {
    return this.#session.link(orchestratorId(this.pool));
  }

  /** Works while every worker is down. The same id and content again gives the existing task. */
  async submit(task: Task): Promise<TaskHandle> {
    const [submitted] = await this.#session.guard(this.#submitter.submit([{ input: task }]));
    return this.task(submitted?.id ?? '');
  }

  /**
   * Checks all of the tasks before it submits any. `where` names a task in an error; by default, by its index.
   * `formerlyAfter` gives the links that a task had before finished work was taken out, so that it is no conflict.
   */
  submitAll(
    tasks: readonly unknown[],
    {
      where = (index) => `tasks[${index}]`,
      formerlyAfter,
      onProgress,
    }: {
      where?: (index: number) => string | undefined;
      formerlyAfter?: (index: number) => string[] | undefined;
      onProgress?: Progress;
    } = {},
  ): Promise<Submitted[]> {
    return this.#session.guard(
      this.#submitter.submit(
        tasks.map((input, index) => ({ input, where: where(index), formerlyAfter: formerlyAfter?.(index) })),
        onProgress,
      ),
    );
  }

  task(id: string): TaskHandle {
    return new TaskHandle(this.#session, id);
  }

  list(options: ListOptions = {}): Promise<TaskPage> {
    return this.#session.guard(listTasks(this.#session, options));
  }

  /**
   * The tasks and changes that wait at a gate for approval, and with `escalations` those that are escalated too: the
   * riskiest first, and of equal ones the oldest.
   */
  async gates({ labels, escalations = false }: Pick<ListOptions, 'labels'> & { escalations?: boolean } = {}): Promise<
    (TaskSummary & { gate: Gate })[]
  > {
    const statuses: TaskStatus[] = escalations ? ['awaiting-approval', 'escalated'] : ['awaiting-approval'];
    const lists = statuses.flatMap((status) =>
      [false, true].map((changes) => this.listAll({ status, labels, changes })),
    );
    // One that moves on between two of the lists can be in both.
    const tasks = new Map((await Promise.all(lists)).flat().map((task) => [task.id, task]));
    const open = [...tasks.values()].flatMap(({ gate, ...task }) => (gate ? [{ ...task, gate }] : []));
    return open.toSorted((a, b) => (placeInInbox(a) < placeInInbox(b) ? -1 : 1));
  }

  /** Why this user's approval would not count at a task's gate, for each task. */
  async approvalObstacle(): Promise<(task: TaskSummary) => string | undefined> {
    const policy = (await this.#session.guard(this.#session.policy()))?.policy;
    const name = policy && this.#session.nameUnder(policy);
    return (task) => (policy?.access && name !== undefined ? whyNotApprover(policy.access, name, task) : undefined);
  }

  /** How many tasks Temporal's index has in a state. */
  count(status: TaskStatus): Promise<number> {
    return this.#session.guard(countTasks(this.#session, status));
  }

  /** Every page of `list`. */
  async listAll(
    options: Pick<ListOptions, 'status' | 'labels' | 'changes' | 'submitter' | 'repo'> = {},
  ): Promise<TaskSummary[]> {
    const found = new Map<string, TaskSummary>();
    let cursor: string | undefined;
    do {
      const page = await this.list({ ...options, cursor });
      for (const task of page.tasks) if (!found.has(task.id)) found.set(task.id, task);
      cursor = page.cursor ?? undefined;
    } while (cursor !== undefined);
    return [...found.values()];
  }

  /** Returns once each task is final or needs a person. */
  async wait(ids: readonly string[], options: WaitOptions = {}): Promise<TaskDetails[]> {
    await waitFor(this.#session, ids, settledFor(options.until), options);
    return pMap(ids, (id) => this.task(id).show(), { concurrency: 16 });
  }

  async fleet(): Promise<Fleet> {
    const fleet = await this.reach((orchestrator) =>
      this.#session.askWorker(() => orchestrator.query<Fleet>(QUERY.fleet)),
    );
    if (!fleet) throw this.#session.noWorker();
    return fleet;
  }

  /** What the agents are doing now, by the ids of their tasks. It needs no worker. */
  async doing(ids: readonly string[]): Promise<Record<string, string>> {
    const entries = pMap(ids, async (id) => [id, await doingOf(this.#session, id)] as const, { concurrency: 16 });
    return Object.fromEntries(
      (await this.#session.guard(entries)).flatMap(([id, doing]) => (doing ? [[id, doing]] : [])),
    );
  }

  /** What holds work up outside the agents: a repository, a disk, the ledger, a slow machine. It needs no worker. */
  troubles(): Promise<Trouble[]> {
    return this.#session.guard(this.#session.troubles());
  }

  /** The policy in force. */
  policy(): Promise<InForce> {
    return this.policies.current();
  }

  /** How the configuration's governed keys differ from the policy in force. */
  async drift(): Promise<PolicyDifference[]> {
    const localPolicy = await this.#session.policyToApply();
    return localPolicy ? diffPolicies((await this.policy()).policy, localPolicy) : [];
  }

  /** Nothing more starts until `resume`. What is running goes on. */
  pause(): Promise<void> {
    return this.order('pause');
  }

  /** Ends a pause. With an agent, it ends that agent's drain and closes its breaker instead. */
  resume(agent?: string): Promise<void> {
    return this.order('resume', agent);
  }

  /** The agent finishes what it has and takes nothing more, until it is resumed. */
  drain(agent: string): Promise<void> {
    return this.order('drain', agent);
  }

  /** The machine finishes what it has, and takes no more work for its agents, no checks and no deliveries. */
  drainMachine(machine: string): Promise<void> {
    return this.orderMachine('drain', machine);
  }

  /** Ends a machine's drain and its rests. */
  resumeMachine(machine: string): Promise<void> {
    return this.orderMachine('resume', machine);
  }

  /** Lets an agent, and all that share its quota, start again before their rest is over. */
  endRest(agent: string): Promise<void> {
    return this.order('end-rest', agent);
  }

  /** Has the orchestrator read its leases and its queue back from the tasks. */
  rebuild(): Promise<void> {
    return this.order('rebuild');
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  private async order(action: Order['action'], agent?: string): Promise<void> {
    const { agents } = (await this.policy()).policy;
    if ((agent !== undefined || needsAgent(action)) && !entryOf(agents, agent)) {
      throw new InputError(
        'unknown_agent',
        `The pool has no agent "${agent}". It has: ${Object.keys(agents).join(', ')}.`,
      );
    }
    await this.send({ action, agent });
  }

  private async orderMachine(action: 'drain' | 'resume', machine: string): Promise<void> {
    const names = await this.#session.guard(this.#session.machines());
    if (!names.includes(machine))
      throw new InputError('unknown_machine', `The pool has no machine "${machine}". It has: ${names.join(', ')}.`);
    await this.send({ action, machine });
  }

  private async send(given: Pick<Order, 'action' | 'agent' | 'machine'>): Promise<void> {
    const statement = { action: 'order', order: given.action, subject: subjectOfOrder(given), stamp: stamp() } as const;
    const signature = await this.#session.signIfAllowed(statement);
    const order: Order = { ...given, by: this.#session.user, stamp: statement.stamp, signature };
    await this.reach((orchestrator) => orchestrator.signal(SIGNAL.order, order));
  }

  private async reach<T>(ask: (orchestrator: WorkflowHandle) => Promise<T>): Promise<T> {
    try {
      return await this.#session.guard(ask(this.#session.client.workflow.getHandle(orchestratorId(this.pool))));
    } catch (error) {
      throw error instanceof WorkflowNotFoundError || error instanceof QueryNotRegisteredError
        ? this.#session.noWorker()
        : error;
    }
  }
}
