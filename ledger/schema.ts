import type { CreateTableBuilder, Generated, Kysely, Migration } from 'kysely';

export interface Tables {
  /** Append-only. Each `chain` is one workflow run, or one epoch of an orchestrator. */
  entries: {
    id: Generated<number>;
    pool: string;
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
  /** One row for each task id ever used, with the last view of the task. */
  tasks: { pool: string; id: string; content_hash: string; claimant: string; generation: number; view: string };
  /** Append-only. */
  policies: { pool: string; version: number; at: string; author: string; reason: string; policy: string };
  standing: { pool: string; standing: string };
  /** The latest result for each input, of types that reuse them. */
  results: { pool: string; input: string; task: string; at: string; result: string };
  /** Which task comes after which, and a hash of what it was last told about that one. */
  dependencies: { pool: string; task: string; predecessor: string; told: string };
  /** The merge queues. */
  turns: { pool: string; task: string; queue: string; at: string; position: number };
  /** Which notifier has taken which alert. */
  notified: { pool: string; alert: string; notifier: string };
}

function table(db: Kysely<unknown>, name: string, textColumns: string[]): CreateTableBuilder<string, string> {
  let builder: CreateTableBuilder<string, string> = db.schema.createTable(name).ifNotExists();
  for (const column of textColumns) builder = builder.addColumn(column, 'text', (c) => c.notNull());
  return builder;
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
        .addColumn('id', 'integer', (c) => c.primaryKey())
        .addColumn('seq', 'integer', (c) => c.notNull())
        .addUniqueConstraint('entries_chain_seq', ['chain', 'seq'])
        .execute();
      await db.schema.createIndex('entries_subject').ifNotExists().on('entries').columns(['pool', 'subject']).execute();
      await table(db, 'tasks', ['pool', 'id', 'content_hash', 'claimant', 'view'])
        .addColumn('generation', 'integer', (c) => c.notNull())
        .addPrimaryKeyConstraint('tasks_key', ['pool', 'id'])
        .execute();
      await table(db, 'policies', ['pool', 'at', 'author', 'reason', 'policy'])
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
      await table(db, 'notified', ['pool', 'alert', 'notifier'])
        .addPrimaryKeyConstraint('notified_key', ['pool', 'alert', 'notifier'])
        .execute();
    },
  },
};
