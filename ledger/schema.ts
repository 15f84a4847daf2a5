import type { CreateTableBuilder, Kysely, Migration } from 'kysely';

export interface Tables {
  /** Append-only. Each `chain` is one workflow run, or one epoch of an orchestrator. */
  entries: {
    pool: string;
    /** From 1, through all of the pool's chains. */
    position: number;
    subject: string;
    chain: string;
    seq: number;
    at: string;
    role: string;
    event: string;
    message: string;
    data: string;
    previous_hash: string;
    hash: string;
  };
  /** The last entry of each chain, signed. */
  heads: { pool: string; chain: string; seq: number; hash: string; key: string; signature: string };
  /** Signed orders that have been carried out, and by which activity. */
  nonces: { pool: string; nonce: string; claimant: string };
  /** One row for each id of a task or a change ever used, with its last view. */
  tasks: { pool: string; id: string; content_hash: string; claimant: string; generation: number; view: string };
  /** Append-only. */
  policies: {
    pool: string;
    version: number;
    at: string;
    author: string;
    reason: string;
    policy: string;
    share: number;
    change: string;
    source: string;
  };
  standing: { pool: string; standing: string };
  /** The latest result for each input, of types that reuse them. */
  results: { pool: string; input: string; task: string; at: string; result: string };
  /** Which task comes after which, and a hash of what it was last told about that one. */
  dependencies: { pool: string; task: string; predecessor: string; told: string };
  /** The merge queues, and the open change of each target. */
  turns: { pool: string; task: string; queue: string; at: string; position: number };
  /** What the merge train knows of a task in a queue, as JSON. */
  cars: { pool: string; task: string; car: string };
  /** Results that wait to land, in the order in which their tasks were first ready. `result` has the work and its paths. */
  waiting: { pool: string; task: string; repo: string; position: number; result: string };
  /** What the Monitor has measured of each traffic target, for `monitor.retention`. */
  samples: { pool: string; target: string; at: string; sample: string };
  /** Which notifier has taken which alert. */
  notified: { pool: string; alert: string; notifier: string };
  /** The console's tokens. `signing_key` is from 0.1.0, and is sealed with the token itself. Empty text stands for none. */
  tokens: {
    pool: string;
    id: string;
    hash: string;
    name: string;
    scopes: string;
    signing_key: string;
    /** The owner's key and the delegation that it has signed, as JSON. */
    delegation: string;
    created_at: string;
    expires_at: string;
    revoked_at: string;
  };
}

/** The columns that, with `pool`, identify a row of each table. */
export const KEYS: { [Name in keyof Tables]: (keyof Tables[Name] & string)[] } = {
  entries: ['position'],
  heads: ['chain'],
  nonces: ['nonce'],
  tasks: ['id'],
  policies: ['version'],
  standing: [],
  results: ['input'],
  dependencies: ['predecessor', 'task'],
  turns: ['task'],
  cars: ['task'],
  waiting: ['task'],
  samples: ['target', 'at'],
  notified: ['alert', 'notifier'],
  tokens: ['id'],
};

function table(db: Kysely<unknown>, name: string, textColumns: string[]): CreateTableBuilder<string, string> {
  let builder: CreateTableBuilder<string, string> = db.schema.createTable(name).ifNotExists();
  for (const column of textColumns) builder = builder.addColumn(column, 'text', (c) => c.notNull());
  return builder;
}

async function addColumn(db: Kysely<unknown>, to: string, column: string): Promise<void> {
  const known = (await db.introspection.getTables()).find(({ name }) => name === to);
  if (known?.columns.some(({ name }) => name === column)) return;
  await db.schema
    .alterTable(to)
    .addColumn(column, 'text', (c) => c.notNull().defaultTo(''))
    .execute();
}

/**
 * The ledger's format version is the last of these names. A released migration is never edited. Each can be run again,
 * because Kysely does not wrap SQLite's in a transaction.
 */
export const MIGRATIONS: Record<string, Migration> = {
  '0001': {
    async up(db: Kysely<unknown>): Promise<void> {
      const entry = ['pool', 'subject', 'chain', 'at', 'role', 'event', 'message', 'data', 'previous_hash', 'hash'];
      await table(db, 'entries', entry)
        .addColumn('position', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('entries_key', ['pool', 'position'])
        .addColumn('seq', 'integer', (c) => c.notNull())
        .addUniqueConstraint('entries_chain_seq', ['chain', 'seq'])
        .execute();
      await db.schema
        .createIndex('entries_subject')
        .ifNotExists()
        .on('entries')
        .columns(['pool', 'subject', 'position'])
        .execute();
      await db.schema
        .createIndex('entries_event')
        .ifNotExists()
        .on('entries')
        .columns(['pool', 'event', 'position'])
        .execute();
      await table(db, 'heads', ['pool', 'chain', 'hash', 'key', 'signature'])
        .addColumn('seq', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('heads_key', ['pool', 'chain'])
        .execute();
      await table(db, 'nonces', ['pool', 'nonce', 'claimant'])
        .addPrimaryKeyConstraint('nonces_key', ['pool', 'nonce'])
        .execute();
      await table(db, 'tasks', ['pool', 'id', 'content_hash', 'claimant', 'view'])
        .addColumn('generation', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('tasks_key', ['pool', 'id'])
        .execute();
      await table(db, 'policies', ['pool', 'at', 'author', 'reason', 'policy', 'change'])
        .addColumn('share', 'integer', (c) => c.notNull())
        .addColumn('version', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('policies_key', ['pool', 'version'])
        .execute();
      await table(db, 'standing', ['pool', 'standing']).addPrimaryKeyConstraint('standing_key', ['pool']).execute();
      await table(db, 'results', ['pool', 'input', 'task', 'at', 'result'])
        .addPrimaryKeyConstraint('results_key', ['pool', 'input'])
        .execute();
      await table(db, 'dependencies', ['pool', 'predecessor', 'task', 'told'])
        .addPrimaryKeyConstraint('dependencies_key', ['pool', 'predecessor', 'task'])
        .execute();
      await table(db, 'turns', ['pool', 'task', 'queue', 'at'])
        .addColumn('position', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('turns_key', ['pool', 'task'])
        .execute();
      await table(db, 'samples', ['pool', 'target', 'at', 'sample'])
        .addPrimaryKeyConstraint('samples_key', ['pool', 'target', 'at'])
        .execute();
      await table(db, 'notified', ['pool', 'alert', 'notifier'])
        .addPrimaryKeyConstraint('notified_key', ['pool', 'alert', 'notifier'])
        .execute();
    },
  },
  '0002': {
    async up(db: Kysely<unknown>): Promise<void> {
      await table(db, 'tokens', [
        'pool',
        'id',
        'hash',
        'name',
        'scopes',
        'signing_key',
        'created_at',
        'expires_at',
        'revoked_at',
      ])
        .addPrimaryKeyConstraint('tokens_key', ['pool', 'id'])
        .execute();
    },
  },
  '0003': {
    async up(db: Kysely<unknown>): Promise<void> {
      await table(db, 'cars', ['pool', 'task', 'car']).addPrimaryKeyConstraint('cars_key', ['pool', 'task']).execute();
      await table(db, 'waiting', ['pool', 'task', 'repo', 'result'])
        .addColumn('position', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('waiting_key', ['pool', 'task'])
        .execute();
    },
  },
  '0004': {
    async up(db: Kysely<unknown>): Promise<void> {
      await addColumn(db, 'policies', 'source');
      await addColumn(db, 'tokens', 'delegation');
    },
  },
};
