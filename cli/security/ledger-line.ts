/** The way to the ledger: directly on its own machine, where no server is needed, and elsewhere through the pool. */
import { askThroughWorker } from '../../client/connection/ledger.js';
import { type ConnectOptions, optionalConfig } from '../../client/connection/open.js';
import { currentUser, type Session } from '../../client/connection/session.js';
import type { Config } from '../../core/schemas/config.js';
import { UnreachableError, YardError } from '../../core/util/errors.js';
import { answerTo, type Question, type Rows } from '../../ledger/questions.js';
import { hasLedger, noLedger, withLedger } from '../../workers/ledger.js';
import { presentConsoleUrl } from '../../workers/server/console-address.js';
import { say } from '../output.js';

export class LedgerLine {
  constructor(
    readonly pool: string,
    readonly config: Config | undefined,
    private readonly ask: (question: Question) => AsyncIterable<unknown>,
  ) {}

  rows<Q extends Question>(question: Q): AsyncIterable<Rows[Q['kind']]> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- each kind of question has its kind of row
    return this.ask(question) as AsyncIterable<Rows[Q['kind']]>;
  }

  async all<Q extends Question>(question: Q): Promise<Rows[Q['kind']][]> {
    const rows: Rows[Q['kind']][] = [];
    for await (const row of this.rows(question)) rows.push(row);
    return rows;
  }

  async one<Q extends Question>(question: Q): Promise<Rows[Q['kind']]> {
    for await (const row of this.rows(question)) return row;
    throw new YardError('unexpected', 'The ledger gave no answer.');
  }
}

export async function withLineTo<T>(
  options: ConnectOptions,
  connect: () => Promise<Session>,
  work: (line: LedgerLine) => Promise<T>,
): Promise<T> {
  const config = optionalConfig(options, say);
  if (config && hasLedger(config)) {
    const asker = { name: currentUser(), onlyOwnTokens: false, consoleUrl: presentConsoleUrl(config) };
    return withLedger(config, (ledger) =>
      work(new LedgerLine(config.pool, config, (question) => answerTo(ledger, question, asker))),
    );
  }
  const session = await connect().catch((error: unknown) => {
    throw config?.holdsPolicy && !config.server.ssh && error instanceof UnreachableError ? noLedger(config) : error;
  });
  const line = new LedgerLine(session.pool, config, (question) => askThroughWorker(session, question));
  return work(line).finally(() => session.close());
}
