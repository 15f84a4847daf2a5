import { API_PREFIX, ROUTES } from '../../dist/console/api/index.js';
import { WRITES_PER_MINUTE } from '../../dist/console/guards.js';
import { describeMetrics } from '../../dist/console/metrics.js';
import { PAGE_SCOPES, SCOPES } from '../../dist/core/security/scopes.js';
import { keysOf } from './configuration.mjs';
import { code, codes, sentence, table } from './markdown.mjs';

export function api() {
  const routes = ROUTES.map(({ at, scope, summary, input, maxMegabytes }) => [
    code(at),
    scope ?? 'any',
    summary + (maxMegabytes > 1 ? `. Its body can be ${maxMegabytes} MB` : ''),
    codes([...keysOf(input, () => true).keys()]),
  ]);
  return [
    '# HTTP API',
    `The console serves these routes under ${code(API_PREFIX)}. Send [a token](../security.md#tokens) as \`Authorization: Bearer TOKEN\`. \`/api/openapi.json\` describes every input and answer. A list returns a \`cursor\` to pass back, which is null on the last page. Later releases may add fields.`,
    table(['Route', 'Scope', 'Does', 'Takes'], routes),
    'A failure is `{ "error": { "code", "message" } }`, with an [error code](errors.md).',
    table(
      ['Status', 'Means'],
      [
        ['400, 404', 'Bad input; no such task or route'],
        ['401, 403', 'No valid token; the wrong scope, role, host or origin'],
        ['409', 'Refused as things stand, as for a stale digest'],
        ['413, 429', `A body over 1 MB; over ${WRITES_PER_MINUTE} writes a minute with one token`],
        ['500, 503', 'Anything else, which the worker logs; Temporal or a worker does not answer'],
      ],
    ),
    '## Scopes',
    `A token has ${codes(PAGE_SCOPES)} by default.`,
    table(
      ['Scope', 'Lets it'],
      Object.entries(SCOPES).map(([scope, what]) => [code(scope), sentence(what)]),
    ),
    '## Metrics',
    "`/metrics` is in Prometheus's format. Each metric also has the label `pool`. Counters start when the console does, and cover all workers.",
    table(
      ['Metric', 'Labels', 'Meaning'],
      describeMetrics().map(({ name, labelNames, help }) => [code(name), codes(labelNames), help]),
    ),
  ];
}
