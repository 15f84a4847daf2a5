import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '@temporalio/client';
import type { Session } from '../../client/connection/session.js';
import { SEARCH_ATTRIBUTES } from '../../core/protocol/names.js';
import { rootMessageOf, YardError } from '../../core/util/errors.js';
import { grpcCodeOf } from '../../core/util/grpc.js';

const INDEXED_TYPE = { KEYWORD: 2, KEYWORD_LIST: 7 } as const;
/** As the Temporal CLI and the Web UI name them. */
export const TYPE_NAMES = { KEYWORD: 'Keyword', KEYWORD_LIST: 'KeywordList' } as const;
const [INVALID_ARGUMENT, ALREADY_EXISTS] = [3, 6];
const ATTRIBUTES = Object.values(SEARCH_ATTRIBUTES);

/** Tried by using them, which needs no operator's rights and shows that the frontend has caught up. */
async function hasSearchAttributes({ client }: Session): Promise<boolean> {
  try {
    await client.workflow.count(ATTRIBUTES.map(({ name }) => `${name} = 'none'`).join(' AND '));
    return true;
  } catch (error) {
    if (grpcCodeOf(error) === INVALID_ARGUMENT) return false;
    throw error;
  }
}

/** A workflow that sets an attribute which the namespace lacks is stuck until it has it, so workers wait for this. */
export async function registerSearchAttributes(session: Session): Promise<void> {
  if (await hasSearchAttributes(session)) return;
  const {
    connection,
    options: { namespace },
  } = session.client;
  const byHand = (why: string): YardError => {
    const wanted = ATTRIBUTES.map(({ name, type }) => `${name} (${TYPE_NAMES[type]})`).join(', ');
    return new YardError(
      'namespace_unprepared',
      `Cannot register search attributes: ${why}\nAdd these to namespace ${namespace}: ${wanted}.`,
    );
  };
  if (!(connection instanceof Connection)) throw byHand('the connection has no operator service');

  const searchAttributes = Object.fromEntries(ATTRIBUTES.map(({ name, type }) => [name, INDEXED_TYPE[type]]));
  await connection.operatorService.addSearchAttributes({ namespace, searchAttributes }).catch((error: unknown) => {
    if (grpcCodeOf(error) !== ALREADY_EXISTS) throw byHand(rootMessageOf(error));
  });
  for (const deadlineMs = Date.now() + 120_000; !(await hasSearchAttributes(session)); await sleep(200)) {
    if (Date.now() > deadlineMs) throw byHand('they did not come into use within two minutes');
  }
}
