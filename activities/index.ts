/** The activities of each task queue. Workflows import these as types only. */
import type { ChangeRoles } from './change/change-roles.js';
import type { PolicyTarget } from './change/policy-target.js';
import type { ProxyHost } from './change/proxy-host.js';
import type { TrafficTarget } from './change/traffic-target.js';
import type { Delivery } from './implementer/delivery/delivery.js';
import type { PullRequests } from './implementer/delivery/pull-requests.js';
import type { Train } from './implementer/delivery/train.js';
import type { Implementer } from './implementer/implementer.js';
import type { Signing } from './implementer/signing.js';
import type { Stacking } from './implementer/stacking.js';
import type { Takeover } from './implementer/takeover.js';
import type { Monitor } from './monitor/monitor.js';
import type { Peer } from './monitor/peer.js';
import type { RepoProbe } from './monitor/repo-probe.js';
import type { Researcher } from './monitor/researcher.js';
import type { AnswerReader } from './planner/answers.js';
import type { Dependencies } from './planner/dependencies.js';
import type { MergeQueue } from './planner/merge-queue.js';
import type { Planner } from './planner/planner.js';
import type { Rivals } from './planner/rivals.js';
import type { Specialist } from './planner/specialist.js';
import type { CodeReviewer, JobReviewer } from './reviewer/reviewer.js';
import type { Archivist } from './support/archivist.js';
import type { Notifier } from './support/notifier.js';
import type { Recorder } from './support/recorder.js';
import type { SignalBatcher } from './support/signal-batcher.js';
import type { Verifier } from './support/verifier.js';
import type { CodeTester, JobTester } from './tester/tester.js';
import type { Tickets } from './tickets/tickets.js';

/** On the control queue, mostly as local activities: the roles that need no checkout. */
export type ControlActivities = Planner &
  Specialist &
  JobTester &
  JobReviewer &
  Researcher &
  Recorder &
  SignalBatcher &
  Dependencies &
  MergeQueue &
  Rivals &
  AnswerReader &
  Verifier &
  Archivist &
  ChangeRoles &
  PolicyTarget &
  TrafficTarget;

export type NotifyActivities = Notifier;

/** On the orchestrator's own queue. */
export type PoolActivities = Monitor & Recorder & Verifier;

/** On each agent's queue, served where the agent is installed. */
export type AgentActivities = Implementer;

/** On each repository's queues, served by every worker that has the repository. */
export type RepoActivities = CodeTester &
  CodeReviewer &
  Delivery &
  Train &
  PullRequests &
  Signing &
  Stacking &
  Takeover &
  RepoProbe;

/** On the queue of each machine that serves a repository. */
export type MachineActivities = Peer & {
  /** Runs one of a repository's roles, for work that only this machine has. */
  runRole(repo: string, role: keyof RepoActivities, request: unknown): Promise<unknown>;
};

/** On each tracker's queue, served by the control workers whose file has it. */
export type TrackerActivities = Tickets;

/** On the queue of each host of a traffic target, served where that proxy is. */
export type ProxyActivities = ProxyHost;
