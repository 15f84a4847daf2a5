import { randomUUID } from 'node:crypto';
import {
  type CalendarSpec,
  DAYS_OF_WEEK,
  MONTHS,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type ScheduleOverlapPolicy,
  type ScheduleSpec,
} from '@temporalio/client';
import { msToTs, tsToMs } from '@temporalio/common';
import pMap from 'p-map';
import { MEMO_KEY } from '../../core/protocol/messages.js';
import { taskWorkflowId } from '../../core/protocol/names.js';
import { contentHash } from '../../core/review/digest.js';
import type { Calendar } from '../../core/scheduling/cron.js';
import { describeFault, type Parsed, parseWith } from '../../core/schemas/common.js';
import {
  type Overlap,
  type PreviewOptions,
  previewSchema,
  type Schedule,
  type ScheduleRequest,
  scheduleSchema,
} from '../../core/schemas/schedule.js';
import { initialSummary, titleOf } from '../../core/task/view.js';
import { DAY, isoTime, toMs } from '../../core/util/duration.js';
import { InputError, NotFoundError, RefusedError } from '../../core/util/errors.js';
import { isRecord } from '../../core/util/json.js';
import { grpcCodeOf } from '../../core/util/grpc.js';
import type { Session } from '../connection/session.js';
import { checkDrafts } from './drafts.js';
import { startOptionsOf } from './submit.js';

export interface ScheduleSummary extends Schedule {
  title: string;
  /** The label of every task that it starts. */
  label: string;
  /** The next runs, as Temporal itself works them out. */
  next: string[];
}

const OVERLAP: Record<Overlap, ScheduleOverlapPolicy> = {
  skip: 'SKIP',
  'buffer-one': 'BUFFER_ONE',
  'buffer-all': 'BUFFER_ALL',
  'cancel-other': 'CANCEL_OTHER',
  allow: 'ALLOW_ALL',
};

type Stored = Omit<ScheduleSummary, 'next'>;

const labelOf = (name: string): string => `schedule:${name}`;

/** A pool's recurring tasks, as Temporal Schedules. They fire whether or not a worker is up. */
export class Schedules {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** With `dryRun`, it only says when the schedule would run. */
  async add(
    { task: input, ...given }: ScheduleRequest,
    { dryRun = false, ...preview }: PreviewOptions & { dryRun?: boolean } = {},
  ): Promise<ScheduleSummary> {
    const session = this.#session;
    const schedule = checked(parseWith(scheduleSchema, given));
    checked(parseWith(previewSchema, preview));
    const label = labelOf(schedule.name);
    const labels: unknown = input?.labels ?? [];
    const labelled = isRecord(input) && Array.isArray(labels) ? { ...input, labels: [...labels, label] } : input;
    const [task = {}] = checkDrafts(
      [{ input: labelled }],
      (await session.guard(session.policy()))?.policy ?? session.localPolicy,
    );
    if (task.id !== undefined || task.scheduledAt !== undefined || /^\d{4}-/.test(task.deadline ?? '')) {
      throw new InputError(
        'invalid_task',
        'A task that recurs can have no id, no scheduledAt, and only a duration as its deadline.',
      );
    }

    const signature = dryRun
      ? undefined
      : await session.signIfAllowed({ action: 'submit', content: contentHash(task) });
    const stored: Stored = { ...schedule, title: titleOf(task), label };
    const scheduleId = dryRun ? `${session.pool}/preview/${randomUUID()}` : this.#idOf(schedule.name);
    // Temporal adds the time of each run to the workflow id, which makes the task's id.
    const start = startOptionsOf(session.pool, task, initialSummary(schedule.name, task, Date.now()));
    const handle = await session
      .guard(
        session.client.schedule.create({
          scheduleId,
          spec: await specOf(schedule),
          action: {
            type: 'startWorkflow',
            workflowType: 'task',
            args: [{ ...task, signature }],
            ...start,
            workflowId: taskWorkflowId(session.pool, schedule.name),
          },
          policies: { overlap: OVERLAP[schedule.overlap], catchupWindow: toMs(schedule.catchUp) },
          state: { paused: dryRun },
          memo: { [MEMO_KEY]: { format: 1, ...stored } },
        }),
      )
      .catch((error: unknown) => {
        if (!(error instanceof ScheduleAlreadyRunning)) throw error;
        throw new RefusedError(
          'schedule_exists',
          `There already is a schedule ${schedule.name}. Remove it first, or choose another name.`,
        );
      });
    try {
      return { ...stored, next: await this.#nextRuns(scheduleId, schedule, preview) };
    } finally {
      if (dryRun) await handle.delete();
    }
  }

  async list(preview: PreviewOptions = {}): Promise<ScheduleSummary[]> {
    checked(parseWith(previewSchema, preview));
    const isStored = (value: unknown): value is Stored => isRecord(value) && value.format === 1;
    const read = async (): Promise<Stored[]> => {
      const found: Stored[] = [];
      for await (const { scheduleId, memo } of this.#session.client.schedule.list()) {
        const stored = memo?.[MEMO_KEY];
        if (isStored(stored) && scheduleId === this.#idOf(stored.name)) found.push(stored);
      }
      return found.toSorted((a, b) => a.name.localeCompare(b.name));
    };
    const listed = await pMap(
      await this.#session.guard(read()),
      async (stored) => {
        // The index still lists a schedule for a moment after it has been removed.
        const next = await this.#nextRuns(this.#idOf(stored.name), stored, preview).catch((error: unknown) =>
          grpcCodeOf(error) === NOT_FOUND ? undefined : Promise.reject(error),
        );
        return next ? [{ ...stored, next }] : [];
      },
      { concurrency: 4 },
    );
    return listed.flat();
  }

  /** Tasks that it has started go on. Cancel them by their label. */
  async remove(name: string): Promise<void> {
    await this.#session
      .guard(this.#session.client.schedule.getHandle(this.#idOf(name)).delete())
      .catch((error: unknown) => {
        throw error instanceof ScheduleNotFoundError
          ? new NotFoundError('schedule_not_found', `There is no schedule ${name}. See: yardmaster schedule list`)
          : error;
      });
  }

  #idOf(name: string): string {
    return `${this.#session.pool}/schedule/${name}`;
  }

  async #nextRuns(scheduleId: string, { every }: Schedule, { from, count = 5 }: PreviewOptions): Promise<string[]> {
    const { workflowService, options } = this.#session.client;
    const fromMs = from === undefined ? Date.now() : Date.parse(from);
    // Temporal returns up to 1,000 times, so a short look comes first. Four years reach the next 29 February.
    for (const spanMs of every === undefined ? [8 * DAY, 1500 * DAY] : [toMs(every) * (count + 1)]) {
      const range = { startTime: msToTs(fromMs), endTime: msToTs(fromMs + spanMs) };
      const { startTime } = await workflowService.listScheduleMatchingTimes({
        namespace: options.namespace,
        scheduleId,
        ...range,
      });
      if (startTime.length >= count || spanMs !== 8 * DAY)
        return startTime.slice(0, count).map((time) => isoTime(tsToMs(time)));
    }
    return [];
  }
}

const NOT_FOUND = 5;

function checked<T>({ value, faults }: Parsed<T>): T {
  if (faults) throw new InputError('invalid_schedule', faults.map(describeFault).join('\n'));
  return value;
}

async function specOf({ cron, every, zone }: Schedule): Promise<ScheduleSpec> {
  if (cron === undefined) return { intervals: [{ every: toMs(every ?? '1d') }] };
  const { compileCron } = await import('../../core/scheduling/cron.js');
  const { calendars, skip } = compileCron(cron, zone, Date.now());
  const convert = ({ month, dayOfWeek, ...rest }: Calendar): CalendarSpec => ({
    ...rest,
    month: month.flatMap((number) => MONTHS[number - 1] ?? []),
    dayOfWeek: dayOfWeek?.flatMap((number) => DAYS_OF_WEEK[number] ?? []),
  });
  return { calendars: calendars.map(convert), skip: skip.map(convert), timezone: zone };
}
