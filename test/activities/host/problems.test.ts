import { tmpdir } from 'node:os';
import { Client, Connection } from '@temporalio/client';
import { expect, it } from 'vitest';
import { freePorts } from '../../../activities/adapters/network/ports.js';
import { pollersOf } from '../../../activities/adapters/workflows.js';
import { problemOf } from '../../../activities/host/disk.js';
import { ownerOf } from '../../../core/task/blame.js';

it('blames the machine, and not the task, when a worker cannot reach Temporal', async () => {
  const [port] = await freePorts(1);
  const connection = Connection.lazy({ address: `127.0.0.1:${port}`, interceptors: [] });
  const client = new Client({ connection });
  const calls = [pollersOf(client, 'any'), client.workflow.getHandle('any').describe()];
  const errors = await Promise.all(calls.map((call) => call.catch((error: unknown) => error)));
  await connection.close();
  const owners = [...errors, new Error('Some bug')].map((error) => ownerOf(problemOf(tmpdir(), error).code));
  expect(owners).toEqual(['machine', 'machine', 'agent']);
});
