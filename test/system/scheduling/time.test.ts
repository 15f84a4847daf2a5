import { describe, expect, it } from 'vitest';
import { DAY, HOUR, isoTime, MINUTE } from '../../../core/util/duration.js';
import { isAlive, outcomesOf, sharedPool } from '../../support/pool.js';

const pool = sharedPool({
  agents: {
    alpha: { capabilities: ['any'], capacity: 3 },
    beta: { capabilities: ['any'], capacity: 3 },
    off: { capabilities: ['off'] },
  },
});
const any = { requires: ['any'] };
const clock = (ms: number) => isoTime(ms).slice(11, 16);

describe('a start time', () => {
  it.each([30, 400])('%d days off holds until the task is rescheduled, and it then runs once', async (days) => {
    const task = await pool.submit({ ...any, delay: `${days}d` });
    await expect.poll(async () => (await task.show()).waitingFor).toContain('its start time');
    const { scheduledAt, submittedAt } = await task.show();
    expect(Date.parse(scheduledAt!) - Date.parse(submittedAt)).toBe(days * DAY);

    await expect(task.reschedule({ delay: '2000d' })).rejects.toMatchObject({ code: 'delay_too_long' });
    await pool.workflow(task.id).signal('reschedule', { scheduledAt: '2030-01-01 09:00' });
    await pool.workflow(task.id).signal('reschedule', { delay: '1h' });
    await expect.poll(async () => Date.parse((await task.show()).scheduledAt!)).toBeLessThan(Date.now() + 2 * HOUR);
    expect((await task.show()).refusals[1]?.message).toContain('has no time zone');
    expect(pool.records('start', task.id)).toEqual([]);

    expect((await pool.cli('reschedule', task.id, '--now')).code).toBe(0);
    expect(outcomesOf(await task.result())).toEqual(['succeeded']);
    expect((await pool.cli('reschedule', task.id, '--now')).code).toBe(1);
  });

  it('wakes the task on the common queue and at a low priority, so that a crowd cannot hold up those that have slots', async () => {
    const queueOfWake = async () => {
      const task = await pool.submit({ ...any, delay: '6s' });
      await task.result();
      const events = (await pool.workflow(task.id).fetchHistory()).events!;
      const fired = events.findIndex((event) => event.timerFiredEventAttributes);
      const ranks = events.flatMap((event) => event.workflowExecutionOptionsUpdatedEventAttributes?.priority ?? []);
      const queue = events[fired + 1]?.workflowTaskScheduledEventAttributes?.taskQueue?.name;
      return [queue, ...ranks.map(({ priorityKey }) => priorityKey)];
    };
    await expect.poll(queueOfWake).toEqual([`yardmaster.${pool.name}`, 5, 3]);
  });

  it.each([
    ['-5m', 'is negative'],
    ['10', 'has no unit'],
    ['1,5h', 'has a comma'],
  ])('of %s is refused', async (delay, cause) => {
    expect(await pool.cli('submit', 'x', `--delay=${delay}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  });
});

describe('a task that no agent takes', () => {
  it('can be put off, expires at maxWait, and is dropped or escalated at its deadline', async () => {
    await pool.yard.drain('off');
    const off = { requires: ['off'] };
    const [later, stale, dropped, late] = [
      await pool.submit(off),
      await pool.submit({ ...off, delay: '1s', maxWait: '1s' }),
      await pool.submit({ ...off, deadline: '1s', onDeadlineMiss: 'drop' }),
      await pool.submit({ ...off, deadline: '1s' }),
    ];
    await later.reschedule({ delay: '1d' });
    const expired = await stale.result();
    expect(expired).toMatchObject({ status: 'expired', error: { code: 'max_wait' } });
    expect(Date.parse(expired.updatedAt) - Date.parse(expired.submittedAt)).toBeGreaterThanOrEqual(2000);
    expect(await dropped.result()).toMatchObject({ status: 'expired', error: { code: 'deadline_missed' } });
    expect(await late.wait()).toMatchObject({ status: 'escalated', error: { code: 'deadline_missed' } });
    await expect.poll(async () => (await pool.yard.fleet()).queued).toBe(0);

    await pool.yard.resume('off');
    await late.retry();
    expect((await late.result()).status).toBe('succeeded');
    expect((await later.show()).status).toBe('scheduled');
  });
});

describe('a deadline in mid-run', () => {
  it.each([
    ['escalate', 'escalated', ['cancelled']],
    ['drop', 'expired', ['cancelled']],
    ['reassign', 'succeeded', ['cancelled', 'succeeded']],
  ] as const)('stops the agent, to %s', async (onDeadlineMiss, status, outcomes) => {
    const task = await pool.submit({ ...any, deadline: '10s', onDeadlineMiss }, { hold: 'never' }, {});
    const { pid } = await pool.held(task);
    const ended = await task.wait();
    expect([ended.status, outcomesOf(ended), ended.attempts[0]?.error?.code, isAlive(pid)]).toEqual([
      status,
      outcomes,
      'deadline',
      false,
    ]);
    expect(new Set(ended.attempts.map(({ agent }) => agent)).size).toBe(outcomes.length);
  });
});

describe('a start window', () => {
  it('holds a task until it opens, also when it is rescheduled to now', async () => {
    const opensAtMs = Date.now() + 2 * HOUR;
    const task = await pool.submit({ ...any, startWindow: `${clock(opensAtMs)}-${clock(opensAtMs + HOUR)} UTC` });
    await task.reschedule({ scheduledAt: 'now' });
    await expect
      .poll(async () => (await task.show()).waitingFor)
      .toBe(`its start window, which opens at ${isoTime(opensAtMs).slice(0, 16)}:00.000Z`);
    expect(pool.records('start', task.id)).toEqual([]);
  });

  it('lets a task start while it is open, and takes one that is still queued back when it closes', async () => {
    const closesAtMs = Math.ceil((Date.now() + 10_000) / MINUTE) * MINUTE;
    const startWindow = `${clock(closesAtMs - HOUR)}-${clock(closesAtMs)} UTC`;
    const inTime = await pool.submit({ requires: ['off'], startWindow }, { hold: 'closed' });
    await pool.held(inTime);
    const tooLate = await pool.submit({ requires: ['off'], startWindow });
    await expect.poll(async () => (await tooLate.show()).status, { timeout: 100_000, interval: 500 }).toBe('scheduled');
    expect(Date.now()).toBeGreaterThanOrEqual(closesAtMs);

    pool.letGo('closed');
    expect(outcomesOf(await inTime.result())).toEqual(['succeeded']);
    expect((await (await pool.submit({ requires: ['off'], priority: 'low' })).result()).status).toBe('succeeded');
    expect(pool.records('start', tooLate.id)).toEqual([]);
  }, 150_000);
});
