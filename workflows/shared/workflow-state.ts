import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  patched,
  setCurrentDetails,
  setHandler,
  sleep,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { isCanceller } from '../../core/protocol/message-checks.js';
import { MEMO_KEY, QUERY, SIGNAL } from '../../core/protocol/messages.js';
import { subjectOf } from '../../core/protocol/names.js';
import type { Decision, Gate } from '../../core/review/decision.js';
import type { GateIdentity } from '../../core/review/digest.js';
import type { Claim } from '../../core/routing/slot-request.js';
import { backoffMs } from '../../core/scheduling/backoff.js';
import type { StateTable } from '../../core/task/states.js';
import {
  attributesOf,
  bareView,
  initialSummary,
  NEXT_STAGE,
  summaryOf,
  type TaskMemo,
  taskMemoOf,
  type TaskView,
} from '../../core/task/view.js';
import { type Duration, formatMs, isoTime, toMs } from '../../core/util/duration.js';
import { type Problem, succeeds } from '../../core/util/errors.js';
import { clip, oneLine } from '../../core/util/text.js';
import { controlOnce } from './control.js';
import { countTurn } from './count-turn.js';
import { taskDetails } from './details.js';
import { Gates } from './gate.js';
import { Outbox } from './outbox.js';
import { Trail } from './trail.js';

/** The view keeps the latest of these. The ledger has them all. */
const MAX_AUDIT_IN_VIEW = 200;
const REPORT_BACKOFF = { backoff: 'exponential', initial: '500ms', factor: 2, max: '2m', jitter: 0.5 } as const;

/** Each reminder lengthens the history. */
const MAX_REMINDERS = 100;

export interface GateOptions {
  /** How long the gate stays open, and how often it is brought to mind. */
  expire?: Duration;
  remind?: Duration;
  isMoot?: () => boolean;
}

/** A task or a change as the outside sees it, and the channels through which the outside reaches it. */
export class WorkflowState<Name extends string> {
  readonly view: TaskView;
  readonly trail: Trail;
  readonly gate: Gates;
  readonly outbox: Outbox = new Outbox();
  /** Whom the last request to cancel it named. Temporal does not say, and nothing vouches for the name. */
  private canceller: string | undefined;
  private name: Name | 'preparing' = 'preparing';
  private published = { memo: '', attributes: '' };

  constructor(
    readonly pool: string,
    id: string,
    private readonly states: StateTable<Name | 'preparing'>,
  ) {
    this.view = bareView(initialSummary(id, null, workflowInfo().startTime.getTime()), null);
    const submitter: unknown = taskMemoOf(workflowInfo().memo)?.summary.submitter;
    if (typeof submitter === 'string') this.view.submitter = clip(submitter, 200);
    this.trail = new Trail({ lastSeq: 0, unsaved: [], refusals: this.view.refusals }, (entry) => {
      this.view.audit = [...this.view.audit, entry].slice(-MAX_AUDIT_IN_VIEW);
    });
    this.gate = new Gates(this.trail, () => this.view.submittedBy);
    setHandler(defineQuery<TaskView>(QUERY.status), () => this.view, { description: 'Everything about it.' });
    setHandler(
      defineSignal<[unknown]>(SIGNAL.canceller),
      (message) => {
        if (this.trail.takes(SIGNAL.canceller) && isCanceller(message)) this.canceller = message.by;
      },
      { description: 'Internal: who is about to cancel it.' },
    );
  }

  get cancellation(): Problem {
    return { code: 'cancelled', message: this.canceller ? `Cancelled by ${this.canceller}.` : 'It was cancelled.' };
  }

  get nextGate(): GateIdentity {
    const { pool, view, gate } = this;
    return { pool, subject: subjectOf(view.id), generation: view.generation, number: gate.nextNumber };
  }

  protected get claim(): Claim | null {
    return null;
  }

  /** Opens a gate and waits at it. Undefined if it expires or becomes moot first. */
  async ask(
    question: Omit<Gate, 'number' | 'openedAt'>,
    { expire, remind, isMoot }: GateOptions,
  ): Promise<Decision | undefined> {
    const { view, trail, outbox } = this;
    const gate = { ...question, number: this.gate.nextNumber, openedAt: isoTime(Date.now()) };
    view.gate = gate;
    const data = { kind: gate.kind, number: gate.number, digest: gate.digest, risk: gate.risk };
    trail.note('gate', 'opened', `Gate ${gate.number}: ${gate.reason}`, data);
    const said = gate.kind === 'approval' && view.summary ? oneLine(view.summary, 400) : undefined;
    const announce = (reason: string, cause = gate.cause): void =>
      outbox.send(SIGNAL.gate, {
        task: view.id,
        gate: { ...gate, reason: clip(reason, 400), cause, task: view.id, title: view.title, said },
      });
    announce(gate.reason);

    const reminders = new CancellationScope();
    const keepReminding = async (everyMs: number): Promise<void> => {
      for (let count = 1; count <= MAX_REMINDERS; count++) {
        await sleep(everyMs, { summary: 'Next reminder' });
        announce(`Still open after ${formatMs(count * everyMs)}. ${gate.reason}`, `reminder:${gate.digest}:${count}`);
      }
    };
    if (remind !== undefined) reminders.run(() => keepReminding(toMs(remind))).catch(() => undefined);
    const timeoutMs = expire === undefined ? undefined : toMs(expire);
    try {
      return timeoutMs === 0 ? undefined : await this.saveAndWait(this.gate.ask(gate, timeoutMs, isMoot));
    } finally {
      reminders.cancel();
      view.gate = null;
      outbox.send(SIGNAL.gate, { task: view.id, gate: null });
    }
  }

  /** The one way in which it changes state. */
  enter(name: Name, waitingFor: string | null, heldUpBy: string | null = null): void {
    if (name !== this.name && !this.states[this.name].next.includes(name)) {
      throw ApplicationFailure.nonRetryable(`It cannot move from ${this.name} to ${name}.`, 'IllegalMove');
    }
    this.name = name;
    const { status, stage = this.view.stage } = this.states[name];
    Object.assign(this.view, { status, stage, waitingFor, heldUpBy, updatedAt: isoTime(Date.now()) });
  }

  /** After a gate. The next stage may wait for the ledger, and the gate must not look open meanwhile. */
  async resume(name: Name): Promise<void> {
    this.enter(name, NEXT_STAGE);
    if (!patched('gate-shown-closed')) return;
    this.publish();
    await this.outbox.deliver();
  }

  /**
   * Shows the state, saves the trail and sends the outbox, for as long as the work takes. Only waits do this, so states
   * that pass within one workflow task cost nothing. A ledger that is down delays neither the wait nor what follows it.
   */
  async saveAndWait<T>(work: Promise<T>): Promise<T> {
    let settled = false;
    void Promise.allSettled([work]).then(() => (settled = true));
    const { outbox, trail } = this;
    await CancellationScope.nonCancellable(async () => {
      for (let failures = 0; ; countTurn()) {
        this.publish();
        failures = (await this.report()) ? 0 : failures + 1;
        const messages = outbox.messages.length;
        if (failures > 0) await this.backOff(failures, () => settled || outbox.messages.length > messages);
        else await condition(() => settled || trail.state.unsaved.length > 0 || outbox.messages.length > 0);
        if (settled) return;
      }
    });
    return work;
  }

  /** Shows the final state at once, and stays open until the ledger and the orchestrator have heard all. */
  async close(): Promise<TaskView> {
    this.publish();
    for (let failures = 1; !(await this.report()); failures++, countTurn()) await this.backOff(failures);
    return this.view;
  }

  publish(): void {
    const memo: TaskMemo = { format: 1, summary: summaryOf(this.view), claim: this.claim };
    const attributes = attributesOf(memo.summary);
    // `run` is left out of the comparison: it differs when a reset run replays, and commands must not.
    const next = {
      memo: JSON.stringify(memo, (key, value: unknown) => (key === 'run' ? undefined : value)),
      attributes: JSON.stringify(attributes),
    };
    if (next.memo !== this.published.memo) upsertMemo({ [MEMO_KEY]: memo });
    if (next.attributes !== this.published.attributes) upsertSearchAttributes(attributes);
    this.published = next;
    this.showDetails();
  }

  /** Its page in the Web UI. This adds nothing to the history. */
  protected showDetails(): void {
    setCurrentDetails(taskDetails(this.view));
  }

  /**
   * Local activities run one at a time, from the workflow's main line only: the order in which concurrent ones end is
   * not always the order in which a replay reports them.
   */
  private async report(): Promise<boolean> {
    const { outbox, trail } = this;
    const delivered = await outbox.deliver();
    // A decision is saved before the workflow moves on, and the next entry may be a whole merge queue away.
    const isDecided = this.view.gate !== null && !this.gate.isOpen;
    const view: TaskView = isDecided
      ? { ...this.view, status: 'running', gate: null, waitingFor: NEXT_STAGE }
      : this.view;
    const save = (): Promise<void> => trail.flush((entries) => controlOnce('Ledger').recordTask({ entries, view }));
    const saved = trail.state.unsaved.length === 0 || (await succeeds(save()));
    return delivered && (await outbox.deliver()) && saved;
  }

  private async backOff(failures: number, until = (): boolean => false): Promise<void> {
    const summary = 'The ledger or the orchestrator did not answer';
    await condition(until, backoffMs(REPORT_BACKOFF, failures, this.view.id), { summary });
  }
}
