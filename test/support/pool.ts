import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import Database from 'libsql';
import { afterAll, beforeAll, expect, inject, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { describeProcess } from '../../activities/adapters/process/table.js';
import { freePorts } from '../../activities/adapters/network/ports.js';
import { connect, type FleetAgent, type Task, type TaskHandle, type Yard } from '../../client/index.js';
import { type Daemon, run, runCli, startCli } from './cli.js';
import { Repo } from './repo.js';

export const AGENT = fileURLToPath(new URL('./agent.mjs', import.meta.url));

/** What a worker may rightly say in any test, when others keep the machine busy. */
export const SLOW = /is slow: its worker/;

export interface AgentRecord {
  event: 'start' | 'hold' | 'end';
  id: string;
  attempt: number;
  agent: string;
  pid: number;
  /** Differs for every run of an agent. */
  tag: string;
  atMs: number;
  exit?: number;
  request: Record<string, unknown> & { feedback: string | null; plan: Record<string, unknown> };
  files: string[];
  cwd: string;
  env: Record<string, string>;
}

type Section = Record<string, unknown>;

/** A configuration, except that an agent is the scripted one unless it says otherwise, and repositories get made. */
export interface PoolSpec extends Section {
  server?: Section;
  agents?: Record<string, Section>;
  repos?: Record<string, Section & { files?: Record<string, string> }>;
}

/** A pool of its own on the suite's server, with real worker processes and real repositories. */
export class TestPool {
  readonly name = `p${randomBytes(4).toString('hex')}`;
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'yardmaster-test-')));
  readonly env: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    HOME: join(this.dir, 'home'),
    YARDMASTER_TEMPORAL_CLI: inject('temporal').cli,
  };
  /** The CLI of another release, for `start` and `cli`. */
  program?: string;
  yard!: Yard;
  temporal!: Client;
  worker!: Daemon;
  private readonly repos = new Map<string, Repo>();
  private readonly daemons: Daemon[] = [];
  private readonly ports: { port: number; uiPort: number };

  constructor(spec: PoolSpec = {}, { port, uiPort }: { port: number; uiPort: number } = inject('temporal')) {
    this.ports = { port, uiPort };
    mkdirSync(join(this.dir, 'home/notes'), { recursive: true });
    mkdirSync(join(this.dir, 'records'));
    this.configure(spec);
  }

  configure({ agents = { alpha: {} }, repos = {}, server = {}, ...rest }: PoolSpec, file = 'yardmaster.yaml') {
    const scripted = (agent: Section) => ({
      kind: 'command',
      run: [process.execPath, AGENT],
      // The default, but for its records. A pool without repositories runs jobs, which are not confined.
      ...(Object.keys(repos).length > 0 &&
        !('sandbox' in rest) && { sandbox: { network: ['*'], write: ['./records'] } }),
      ...agent,
      env: { RECORDS: join(this.dir, 'records'), ...(agent.env as object) },
    });
    const config = {
      pool: this.name,
      dataDir: './data',
      server: { ...this.ports, sync: 'normal', ...server },
      retry: { initial: '20ms' },
      agents: Object.fromEntries(
        Object.entries(agents).map(([name, agent]) => [name, agent.kind ? agent : scripted(agent)]),
      ),
      repos: Object.fromEntries(
        Object.entries(repos).map(([name, { files, ...repo }]) => {
          if (!this.repos.has(name)) this.repos.set(name, new Repo(join(this.dir, name), files));
          return [name, { url: `./${name}`, checks: ['true'], deliver: 'merge', ...repo }];
        }),
      ),
      ...rest,
    };
    writeFileSync(join(this.dir, file), stringify(config));
  }

  async connect() {
    const address = `127.0.0.1:${this.ports.port}`;
    this.yard = await connect({ config: join(this.dir, 'yardmaster.yaml'), address, namespace: 'default' });
    this.temporal = new Client({ connection: await Connection.connect({ address }) });
    return this;
  }

  /** Starts a process of the CLI: by default a worker with every role. */
  async start(...args: string[]) {
    this.worker = await startCli(args.length > 0 ? args : ['worker'], {
      cwd: this.dir,
      env: this.env,
      program: this.program,
    });
    this.daemons.push(this.worker);
    return this.worker;
  }

  async close() {
    await Promise.all([this.yard?.close(), this.temporal?.connection.close()]);
    for (const daemon of this.daemons.toReversed()) await daemon.stop();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  cli(...args: string[]) {
    return runCli(args, { cwd: this.dir, env: this.env, program: this.program });
  }

  /** On the suite's server, whose port `doctor` would otherwise want for one of the pool's own. */
  doctor(...args: string[]) {
    return runCli(['doctor', ...args], {
      cwd: this.dir,
      env: { ...this.env, TEMPORAL_ADDRESS: `127.0.0.1:${this.ports.port}` },
    });
  }

  temporalCli(...args: string[]) {
    return run(inject('temporal').cli, [...args, '--address', `127.0.0.1:${this.ports.port}`], {
      cwd: this.dir,
      env: this.env,
    });
  }

  repo(name: string) {
    return this.repos.get(name)!;
  }

  /** Submits a task for the scripted agent, with a step for each attempt. */
  submit(task: Task, ...steps: Section[]) {
    return this.yard.submit({ payload: { steps } as Task['payload'], ...task });
  }

  workflow(task: string) {
    return this.temporal.workflow.getHandle(`${this.name}/task/${task}`);
  }

  get orchestrator() {
    return this.temporal.workflow.getHandle(`${this.name}/orchestrator`);
  }

  /** The agents' own records. */
  records(event?: AgentRecord['event'], id?: string): AgentRecord[] {
    const file = join(this.dir, 'records', 'agents.jsonl');
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines
      .map((line) => JSON.parse(line))
      .filter((entry) => entry.event === (event ?? entry.event) && entry.id === (id ?? entry.id))
      .map((entry) => Object.defineProperty(entry, 'pid', { get: () => this.pidOf(entry) }));
  }

  /** A confined agent knows only the pid that it has in its sandbox. One that has ended gets a pid that nothing has. */
  private pidOf({ ownPid, tag }: { ownPid: number; tag: string }) {
    const isIt = (pid: number) =>
      readProc(pid, 'environ').includes(`=${tag}\0`) &&
      new RegExp(`^NSpid:.*\\s${ownPid}$`, 'm').test(readProc(pid, 'status'));
    return this.agentProcesses().find(isIt) ?? 2 ** 22 + 1;
  }

  /** Waits until the task's agent has reached a `hold` for the given time. */
  async held({ id }: TaskHandle, times = 1) {
    await expect.poll(() => this.records('hold', id).length).toBeGreaterThanOrEqual(times);
    return this.records('hold', id)[times - 1]!;
  }

  /** Steps for tasks that Yardmaster starts itself, by their ids. */
  script(steps: Record<string, Section>) {
    for (const [id, step] of Object.entries(steps))
      writeFileSync(join(this.dir, 'records', `${id}.json`), JSON.stringify(step));
  }

  letGo(hold: string) {
    writeFileSync(join(this.dir, 'records', hold), '');
  }

  async load() {
    return (await this.yard.fleet()).agents.reduce((sum, { load }) => sum + load, 0);
  }

  async agent(name: string) {
    return (await this.yard.fleet()).agents.find((agent) => agent.name === name)!;
  }

  /** Until every agent has a worker, routing goes to whichever got one first. */
  async staffed() {
    const isServed = ({ worker, machine }: FleetAgent) => worker !== null && machine !== null;
    await vi.waitUntil(async () => (await this.yard.fleet()).agents.every(isServed), 60_000);
  }

  /** Every live process that descends from one of this pool's scripted agents, found without Yardmaster's help. */
  agentProcesses() {
    const mark = `RECORDS=${join(this.dir, 'records')}\0`;
    return readdirSync('/proc')
      .filter((pid) => /^\d+$/.test(pid) && readProc(pid, 'environ').includes(mark))
      .filter((pid) => readProc(pid, 'comm') !== 'bwrap\n')
      .map(Number);
  }

  /** Resets a workflow as the Web UI does, to the first workflow task that ended after the given event. */
  async reset({ workflowId }: { workflowId: string }, after: string) {
    const events = (await this.temporal.workflow.getHandle(workflowId).fetchHistory()).events ?? [];
    const from = events.findIndex((event) => event[`${after}EventAttributes` as keyof typeof event]);
    const point = events.slice(from).find((event) => event.workflowTaskCompletedEventAttributes);
    const result = await this.temporalCli(
      'workflow',
      'reset',
      '--workflow-id',
      workflowId,
      '--event-id',
      String(point?.eventId),
      '--reason',
      'A test',
    );
    expect(result.stderr).toBe('');
  }

  get serverPid(): number {
    return JSON.parse(readFileSync(join(this.dir, 'data/temporal.pid'), 'utf8')).pid;
  }

  /** The kinds of the alerts so far, but for those of gates and of a slow machine. */
  alerts(): string[] {
    return this.ledger('orchestrator').flatMap(({ event, message, data }) =>
      event === 'alert' && !SLOW.test(message) ? [data.kind] : [],
    );
  }

  data(...path: string[]) {
    return join(this.dir, 'data', 'pools', this.name, ...path);
  }

  worktrees() {
    return existsSync(this.data('worktrees')) ? readdirSync(this.data('worktrees')) : [];
  }

  ledger(subject: string) {
    const db = new Database(join(this.dir, 'data', 'ledger.db'));
    try {
      const rows = db
        .prepare('select role, event, message, data from entries where subject = ? order by position')
        .all(subject);
      return (rows as { role: string; event: string; message: string; data: string }[]).map((row) => ({
        ...row,
        data: JSON.parse(row.data),
      }));
    } finally {
      db.close();
    }
  }
}

/** A pool for one test. No worker runs yet. */
export async function idlePool(spec?: PoolSpec) {
  const pool = new TestPool(spec);
  onTestFinished(() => pool.close());
  return pool.connect();
}

/** A pool that has a Temporal server of its own, once `up` or `server` is started. */
export async function ownPool(spec?: PoolSpec) {
  const [port, uiPort] = (await freePorts(2)) as [number, number];
  const pool = new TestPool(spec, { port, uiPort });
  onTestFinished(() => pool.close());
  return pool;
}

export async function runningPool(spec?: PoolSpec) {
  const pool = await idlePool(spec);
  await pool.start();
  await pool.staffed();
  return pool;
}

/** A pool with a worker for all the tests of a file, which keep apart by using their own ids and repositories. */
export function sharedPool(spec?: PoolSpec, env?: Record<string, string>) {
  const pool = new TestPool(spec);
  Object.assign(pool.env, env);
  beforeAll(async () => {
    await pool.connect();
    await pool.start();
    await pool.staffed();
  });
  afterAll(() => pool.close());
  return pool;
}

function readProc(pid: number | string, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}

export const isAlive = (pid: number) => describeProcess(pid) !== undefined;

export const outcomesOf = ({ attempts }: { attempts: { outcome: string }[] }) => attempts.map(({ outcome }) => outcome);

/** The most attempts that ran on one agent at once, by the agents' own clocks. */
export function peakLoad(records: AgentRecord[], agent?: string) {
  let [load, peak] = [0, 0];
  for (const { event } of records.filter((record) => record.agent === (agent ?? record.agent))) {
    load += { start: 1, hold: 0, end: -1 }[event];
    peak = Math.max(peak, load);
  }
  return peak;
}
