export { connect, Yard } from './yard.js';
export type { ConnectOptions } from './connection/open.js';
export {
  type DecisionOptions,
  type DiffOptions,
  type LogOptions,
  type LogPiece,
  type RetryOptions,
  TaskHandle,
  type TranscriptEvent,
} from './tasks/task-handle.js';
export type { Decided } from './tasks/decide.js';
export type { Told } from './tasks/notes.js';
export type { Rescheduled, RescheduleOptions } from './tasks/reschedule.js';
export type { ChangeOptions, Policies, PolicyOptions, ProposedPolicy } from './changes/policies.js';
export type { Traffic, TrafficOptions } from './changes/traffic.js';
export type { TrafficStatus } from '../core/change/traffic/status.js';
export type { Schedules, ScheduleSummary } from './tasks/schedules.js';
export type { Explanation } from './tasks/why.js';
export type { ListOptions, TaskPage } from './tasks/list.js';
export type { TaskDetails } from './tasks/show.js';
export type { Submitted } from './tasks/submit.js';
export { type WaitOptions, WaitTimeoutError } from './tasks/wait.js';

export type { Attempt } from '../core/task/attempt.js';
export type { Outcome } from '../core/agents/report.js';
export type { AuditEntry } from '../core/audit/entry.js';
export type { ChangeDetails, ChangeRecord } from '../core/change/change.js';
export type { Chunk, PolicyVersion } from '../core/protocol/lookup.js';
export type { Account, Question } from '../core/agents/report.js';
export type { Gate, LineComment } from '../core/review/decision.js';
export type { Duration } from '../core/util/duration.js';
export {
  InputError,
  NotFoundError,
  type Problem,
  RefusedError,
  UnreachableError,
  YardError,
} from '../core/util/errors.js';
export type { CheckResult, Evidence, Finding, Opinion } from '../core/review/evidence.js';
export type { PolicyDifference } from '../core/change/policy-diff.js';
export type { Fleet, FleetAgent } from '../core/routing/fleet.js';
export type { FleetMachine } from '../core/routing/machines/view.js';
export type { InForce, Policy, VersionedPolicy } from '../core/schemas/policy.js';
export type { PreviewOptions, ScheduleRequest } from '../core/schemas/schedule.js';
export type { Task } from '../core/schemas/task.js';
export type { Budget, Spend } from '../core/task/spend.js';
export { TASK_STATUSES, type TaskStatus } from '../core/task/states.js';
export type { Diagnosis, PullRequest, TaskSummary, TaskView } from '../core/task/view.js';
