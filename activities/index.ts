/** The activities of each task queue. Workflows import these as types only. */
import type { AnswerReader } from './roles/answers.js';
import type { ChangeKeeper } from './roles/change-keeper.js';
import type { Delivery } from './roles/delivery.js';
import type { Implementer } from './roles/implementer.js';
import type { Monitor } from './roles/monitor.js';
import type { Notifier } from './roles/notifier.js';
import type { Peer } from './roles/peer.js';
import type { Planner } from './roles/planner.js';
import type { PolicyTarget } from './roles/policy-target.js';
import type { Postbox } from './roles/postbox.js';
import type { ProxyHost } from './roles/proxy-host.js';
import type { PullRequests } from './roles/pull-requests.js';
import type { Recorder } from './roles/recorder.js';
import type { Researcher } from './roles/researcher.js';
import type { CodeReviewer, JobReviewer } from './roles/reviewer.js';
import type { Sequencer } from './roles/sequencer.js';
import type { Specialist } from './roles/specialist.js';
import type { Stacker } from './roles/stacker.js';
import type { CodeTester, JobTester } from './roles/tester.js';
import type { TrafficKeeper } from './roles/traffic-keeper.js';
import type { Verifier } from './roles/verifier.js';

/** On the control queue, mostly as local activities: the roles that need no checkout. */
export type ControlActivities = Planner &
  Specialist &
  JobTester &
  JobReviewer &
  Researcher &
  Recorder &
  Postbox &
  Sequencer &
  AnswerReader &
  Verifier &
  ChangeKeeper &
  PolicyTarget &
  TrafficKeeper;

export type NotifyActivities = Notifier;

/** On the orchestrator's own queue. */
export type PoolActivities = Monitor & Recorder & Verifier;

/** On each agent's queue, served where the agent is installed. */
export type AgentActivities = Implementer;

/** On each repository's queue, served by every agent worker that has the repository. */
export type RepoActivities = CodeTester & CodeReviewer & Delivery & PullRequests & Stacker;

/** On the queue of each machine that serves a repository. */
export type MachineActivities = Peer;

/** On the queue of each host of a traffic target, served where that proxy is. */
export type ProxyActivities = ProxyHost;
