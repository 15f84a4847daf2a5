/** The names under which a pool appears in Temporal. */

import { unitHash } from '../scheduling/backoff.js';

export const controlQueue = (pool: string): string => `yardmaster.${pool}`;
export const orchestratorQueue = (pool: string): string => `yardmaster.${pool}.orchestrator`;
export const agentQueue = (pool: string, agent: string): string => `yardmaster.${pool}.agent.${agent}`;
export const repoQueue = (pool: string, repo: string): string => `yardmaster.${pool}.repo.${repo}`;
/** The work on a repository that not every machine takes. */
export const DUTIES = ['checks', 'delivery', 'forge'] as const;
export type Duty = (typeof DUTIES)[number];
export const dutyQueue = (pool: string, repo: string, duty: Duty): string => `yardmaster.${pool}.${duty}.${repo}`;
export const machineQueue = (pool: string, site: string): string => `yardmaster.${pool}.machine.${site}`;
export const proxyQueue = (pool: string, target: string, host: string): string =>
  `yardmaster.${pool}.proxy.${target}.${host}`;

export const trackerQueue = (pool: string, tracker: string): string => `yardmaster.${pool}.tracker.${tracker}`;

export const trackerId = (pool: string, tracker: string): string => `${pool}/tracker/${tracker}`;
export const monitorId = (pool: string, target: string): string => `${pool}/monitor/${target}`;
export const orchestratorId = (pool: string): string => `${pool}/orchestrator`;

/** No task may have an id of this form, so an id says which of the two it names. */
export const isChangeId = (id: string): boolean => /^change-[0-9a-f]{10}$/.test(id);
/** What the ledger files the trail of a task or a change under. */
export const subjectOf = (id: string): string => `${isChangeId(id) ? 'change' : 'task'}/${id}`;
export const taskWorkflowId = (pool: string, id: string): string => `${pool}/${subjectOf(id)}`;

/** Temporal's replayer and debugger run a history on a queue of their own, so there the workflow id has to tell. */
export function poolOf({ taskQueue, workflowId }: { taskQueue: string; workflowId: string }): string {
  return /^yardmaster\.([^.]+)/.exec(taskQueue)?.[1] ?? workflowId.split('/')[0] ?? '';
}

/** Undefined if the workflow id is not of the form `POOL/task/ID` or `POOL/change/ID`. */
export function taskOfWorkflowId(pool: string, workflowId: string): string | undefined {
  const id = workflowId.split('/').slice(2).join('/');
  return taskWorkflowId(pool, id) === workflowId ? id : undefined;
}

/** The visibility query that finds a pool's tasks, or its changes. */
export const tasksQuery = (pool: string, type: 'task' | 'change' = 'task'): string =>
  `WorkflowType = '${type}' AND TaskQueue = '${controlQueue(pool)}'`;

export const TASK_ID = /^[A-Za-z0-9._:-]{1,128}$/;

export const SEARCH_ATTRIBUTES = {
  status: { name: 'YardStatus', type: 'KEYWORD' },
  agent: { name: 'YardAgent', type: 'KEYWORD' },
  type: { name: 'YardType', type: 'KEYWORD' },
  labels: { name: 'YardLabels', type: 'KEYWORD_LIST' },
} as const;

/** Bounds how long a workflow stalls when the worker that was running it is killed. Temporal's default is 10 s. */
export const WORKFLOW_TASK_TIMEOUT = '5s';
/** A new worker has to replay the orchestrator's whole history within this, however slow its machine is. */
export const ORCHESTRATOR_TASK_TIMEOUT = '2m';

export function workflowLink(uiUrl: string, namespace: string, workflowId: string): string {
  return `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}`;
}

/**
 * A task id as one component of a git ref or a file path. Ids may hold `:`, `..` or a final `.lock`, which git forbids.
 * `+` cannot occur in an id, so two ids never share a name.
 */
export function safeName(task: string): string {
  return task.replaceAll(':', '+').replace(/^\.|\.(?=\.|$|lock$)/g, '%');
}

/** Where `deliver: branch` puts a task's commit. */
export const branchOf = (task: string): string => `yardmaster/${safeName(task)}`;

/** The id of a task that another one starts. A long id is cut to leave room, and a hash keeps it apart from its like. */
export function derivedId(task: string, purpose: string): string {
  return `${task.length > 100 ? `${task.slice(0, 92)}.${unitHash(task).toString(36).slice(2, 9)}` : task}:${purpose}`;
}

export const isHelper = (task: string): boolean =>
  /:(consult(\.\d+\.\d+)?|(planner|reviewer)\.[0-9a-f]{8})$/.test(task);

/** Marks the tasks that one file brought. It is no part of their content: a task can come again in another file. */
export const importLabel = (hash: string): string => `import-${hash.slice(0, 8)}`;
export const isImportLabel = (label: string): boolean => /^import-[0-9a-f]{8}$/.test(label);

/** Marks the tasks that a tracker's tickets have become. */
export const trackerLabel = (tracker: string): string => `tracker:${tracker}`;
export const isTrackerLabel = (label: string): boolean => label.startsWith('tracker:');

/** A machine's private clone of a repository. */
export const cloneFolder = ({ dataDir, pool }: { dataDir: string; pool: string }, repo: string): string =>
  `${dataDir}/pools/${pool}/repos/${repo}.git`;
