export { lookup } from './lookup.js';
export { orchestrator } from './orchestrator/orchestrator.js';
export { task } from './task/task.js';
