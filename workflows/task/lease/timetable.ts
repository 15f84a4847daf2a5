import { sleep } from '@temporalio/workflow';
import type { Opening } from '../../../core/scheduling/window.js';
import type { AdmittedTask } from '../../../core/task/assignment.js';
import type { Plan } from '../../../core/task/plan.js';
import { isoTime } from '../../../core/util/duration.js';
import { control } from '../../shared/control.js';
import { countTurn } from '../../shared/count-turn.js';
import { type Alarm, interruptible } from '../../shared/interrupt.js';
import { worker } from '../../shared/sinks.js';
import { AGAIN, escalation, type Next } from '../next.js';
import type { CurrentPlan } from '../plan.js';
import type { TaskState } from '../state.js';
import type { Attempts } from './attempts.js';

/** When a task may start, and what happens when it has not. */
export class Timetable {
  /** When it first fell due, which is its age in the queue. */
  dueAtMs: number | undefined;
  /** Where the clock of `maxWait` starts. */
  waitingSinceMs: number;
  /** A deadline is missed once, and holds only for a task's first generation. */
  private hasDeadline: boolean;

  constructor(
    private readonly state: TaskState,
    private readonly task: AdmittedTask,
    private readonly plan: Readonly<CurrentPlan>,
    private readonly attempts: Readonly<Attempts>,
  ) {
    this.waitingSinceMs = state.orderMs;
    this.hasDeadline = state.view.generation === 1;
  }

  get deadline(): Alarm<'deadline'> {
    const { deadline } = this.plan.now;
    const atMs = deadline !== null && this.hasDeadline ? Date.parse(deadline) : null;
    return { atMs, cause: 'deadline', summary: `Deadline, ${deadline}` };
  }

  restartWait(): void {
    this.waitingSinceMs = Date.now();
  }

  /** Sleeps, unless the deadline or a reschedule comes first. */
  async waitUntil(atMs: number, summary: string): Promise<Next> {
    const { state } = this;
    const { reschedules } = state;
    const { cause } = await state.saveAndWait(
      interruptible<void, 'deadline' | 'rescheduled'>(() => sleep(atMs - Date.now(), { summary }), {
        alarms: [this.deadline],
        when: () => (state.reschedules === reschedules ? undefined : 'rescheduled'),
      }),
    );
    return cause === 'deadline' ? this.missDeadline() : AGAIN;
  }

  /** Waits for the start time and then for the window. It returns when that closes, or where the task goes instead. */
  async waitUntilDue(): Promise<{ closesAtMs: number | null } | Next> {
    const { state, plan } = this;
    for (; ; countTurn()) {
      const { scheduledAt } = state.view;
      const startAtMs = scheduledAt === null ? 0 : Date.parse(scheduledAt);
      const opening = startAtMs > Date.now() ? undefined : await currentOpening(plan.now);
      if (opening === null) return escalation('window_never_opens', 'Its start windows are never open together.');
      const dueAtMs = Math.max(startAtMs, opening?.opensAtMs ?? 0);
      if (dueAtMs <= Date.now()) {
        this.dueAtMs ??= Math.max(state.orderMs, dueAtMs);
        this.waitingSinceMs = Math.max(this.waitingSinceMs, dueAtMs);
        return { closesAtMs: opening?.closesAtMs ?? null };
      }
      // A task keeps its age through a closed window, but not when it is put off.
      if (!opening) this.dueAtMs = undefined;
      const time = isoTime(dueAtMs);
      state.enter('scheduled', opening ? `its start window, which opens at ${time}` : `its start time, ${time}`);
      worker.sleeps();
      const next = await this.waitUntil(dueAtMs, `Start at ${time}`);
      worker.wakes();
      if (next !== AGAIN) return next;
      await plan.refresh();
    }
  }

  missDeadline(): Next {
    const { view, trail } = this.state;
    const { onDeadlineMiss = 'escalate' } = this.task;
    const problem = { code: 'deadline_missed', message: `Its deadline, ${this.plan.now.deadline}, has passed.` };
    this.hasDeadline = false;
    trail.note('monitor', 'deadline-missed', problem.message, { onDeadlineMiss });
    if (onDeadlineMiss === 'escalate') return { to: 'escalated', problem };
    if (onDeadlineMiss === 'drop') return { to: 'expired', error: problem };
    view.priority = 'critical';
    if (view.agent !== null) this.attempts.avoid(view.agent);
    return AGAIN;
  }
}

/** Undefined if the task has no window. */
async function currentOpening({ windows }: Plan): Promise<Opening | null | undefined> {
  if (windows.length === 0) return undefined;
  return control('Planner: find the start window').findOpening({ windows, fromMs: Date.now() });
}
