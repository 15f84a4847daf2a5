import { proxySinks, type Sinks } from '@temporalio/workflow';

/** Hints for the worker. They leave nothing in the history, and may be lost. */
export interface WorkerSinks extends Sinks {
  worker: {
    /** This workflow is about to sleep, and need not wake on the same worker. */
    sleeps(): void;
    wakes(): void;
  };
}

export const { worker }: WorkerSinks = proxySinks<WorkerSinks>();
