import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { backoffMs } from '../../core/backoff.js';
import { isoTime, MINUTE } from '../../core/duration.js';
import { MEMO_KEY, QUERY, SIGNAL } from '../../core/protocol.js';
import { NEXT_STATUS, type Stage, type TaskStatus } from '../../core/status.js';
import {
  attributesOf,
  bareView,
  initialSummary,
  summaryOf,
  type TaskMemo,
  taskMemoOf,
  type TaskView,
} from '../../core/view.js';
import { Gatekeeper } from '../gate.js';
import { Trail } from '../trail.js';
import { Courier } from './courier.js';
import { taskDetails } from './details.js';
import { ledgerOnce } from './roles.js';
import { Slot } from './slot.js';

/** The view keeps the latest of these. The ledger has them all. */
const MAX_AUDIT_IN_VIEW = 200;
const LEDGER_BACKOFF = { backoff: 'exponential', initial: '1s', factor: 2, max: '5m', jitter: 0.5 } as const;

/** A task as the outside sees it, and the channels through which the outside reaches it. */
export class TaskRecord {
  readonly view: TaskView;
  readonly trail: Trail;
  readonly gate: Gatekeeper;
  readonly courier: Courier;
  readonly slot: Slot;
  /** The task's place among those that were submitted with it. A submitter's clock is trusted to within a minute. */
  readonly orderMs: number;
  /** Counts changes of the start time, so that a wait can tell when its own is out of date. */
  reschedules = 0;
  /** The same for the orchestrator's calls to plan again. */
  recalls = 0;
  /** And for word that a predecessor has moved on, or that a merge queue has. */
  nudges = 0;
  private published = { memo: '', attributes: '' };

  constructor(
    readonly pool: string,
    id: string,
  ) {
    const startMs = workflowInfo().startTime.getTime();
    const givenMs = Number(taskMemoOf(workflowInfo().memo)?.orderMs);
    this.orderMs = Math.abs(givenMs - startMs) < MINUTE ? givenMs : startMs;
    this.view = bareView(initialSummary(id, null, startMs), null);
    this.trail = new Trail({ lastSeq: 0, unsaved: [], refusals: this.view.refusals }, (entry) => {
      this.view.audit = [...this.view.audit, entry].slice(-MAX_AUDIT_IN_VIEW);
    });
    this.gate = new Gatekeeper(this.trail);
    this.courier = new Courier(pool);
    this.slot = new Slot(this.courier, this.trail);
    setHandler(defineQuery<TaskView>(QUERY.status), () => this.view, { description: 'Everything about this task.' });
    setHandler(defineSignal(SIGNAL.nudge), () => void (this.nudges += 1), {
      description: 'Internal: something that this task may be waiting for has changed.',
    });
  }

  /** The one way in which a task changes state. */
  move(status: TaskStatus, stage: Stage, waitingFor: string | null, heldUpBy: string | null = null): void {
    const from = this.view.status;
    if (status !== from && !NEXT_STATUS[from].includes(status)) {
      throw ApplicationFailure.nonRetryable(`A task cannot move from ${from} to ${status}.`, 'IllegalMove');
    }
    Object.assign(this.view, { status, stage, waitingFor, heldUpBy, updatedAt: isoTime(Date.now()) });
  }

  /**
   * Waits for something that takes time. Only here is the task's state shown and its trail saved, so states that pass
   * within one workflow task cost nothing. A ledger that is down delays neither the wait nor what follows it.
   */
  async during<T>(work: Promise<T>): Promise<T> {
    let settled = false;
    void Promise.allSettled([work]).then(() => (settled = true));
    await CancellationScope.nonCancellable(async () => {
      for (let failures = 0; ;) {
        this.publish();
        failures = (await this.save()) ? 0 : failures + 1;
        if (failures === 0) await condition(() => settled || this.trail.state.unsaved.length > 0);
        else await condition(() => settled, this.ledgerDelayMs(failures), { summary: 'The ledger did not answer' });
        if (settled) return;
      }
    });
    return work;
  }

  /** Shows the final state at once, and stays open until the ledger and the orchestrator have heard all. */
  async close(): Promise<TaskView> {
    this.publish();
    for (let failures = 1; !(await this.save()); failures++) {
      await condition(() => false, this.ledgerDelayMs(failures), { summary: 'The ledger did not answer' });
    }
    await this.courier.delivered();
    return this.view;
  }

  publish(): void {
    const memo: TaskMemo = { format: 1, summary: summaryOf(this.view), claim: this.slot.claim };
    const attributes = attributesOf(memo.summary);
    // `run` is left out of the comparison: it differs when a reset run replays, and commands must not.
    const next = {
      memo: JSON.stringify(memo, (key, value: unknown) => (key === 'run' ? undefined : value)),
      attributes: JSON.stringify(attributes),
    };
    if (next.memo !== this.published.memo) upsertMemo({ [MEMO_KEY]: memo });
    if (next.attributes !== this.published.attributes) upsertSearchAttributes(attributes);
    this.published = next;
    setCurrentDetails(taskDetails(this.view));
  }

  /**
   * Local activities run one at a time, from the workflow's main line only: the order in which concurrent ones end is
   * not always the order in which a replay reports them.
   */
  private async save(): Promise<boolean> {
    if (this.trail.state.unsaved.length === 0) return true;
    try {
      await this.trail.flush((entries) => ledgerOnce.recordTask({ entries, view: this.view }));
      return true;
    } catch {
      return false;
    }
  }

  private ledgerDelayMs(failures: number): number {
    return backoffMs(LEDGER_BACKOFF, failures, this.view.id);
  }
}
