/**
 * What users' programs can rely on, one line each in `test/fixtures/surface.txt`. No line may ever go.
 * With RECORD_SURFACE=1, new ones are added to the file.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CommandUnknownOpts } from '@commander-js/extra-typings';
import { expect, it } from 'vitest';
import { EXIT } from '../../../cli/output.js';
import { createProgram } from '../../../cli/program.js';
import * as library from '../../../client/index.js';
import { describeApi } from '../../../console/api/openapi.js';
import { DECISION_KINDS } from '../../../core/review/decision.js';
import { isRecord } from '../../../core/util/json.js';
import { SEARCH_ATTRIBUTES } from '../../../core/protocol/names.js';
import { QUERY, SIGNAL, UPDATE } from '../../../core/protocol/messages.js';
import { SCOPES } from '../../../core/security/scopes.js';
import { startConsole } from '../../support/console.js';
import { idlePool, type TestPool } from '../../support/pool.js';
import { approve, site } from '../../support/traffic.js';

const FILE = new URL('../../fixtures/surface.txt', import.meta.url);
const read = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const under = (kind: string, names: Iterable<string>) => [...names].map((name) => `${kind} ${name}`);

function commandsOf(command: CommandUnknownOpts, path: string): string[] {
  const flags = command.options.flatMap(({ long, short }) => [long ?? [], short ?? []].flat());
  const inner = command.commands.flatMap((one) => commandsOf(one, `${path} ${one.name()}`));
  const places = command.registeredArguments.map(
    (argument, index) => `argument ${index + 1}${argument.variadic ? '...' : ''}`,
  );
  return [path, ...under(path, [...flags, ...places]), ...inner];
}

/** The keys and fixed words that a JSON Schema allows. `root` is where its references start. */
function keysOf(schema: unknown, root: object, path = '', seen: unknown[] = []): string[] {
  if (!isRecord(schema) || seen.includes(schema)) return [];
  const into = (inner: unknown, step = '') => keysOf(inner, root, path + step, [...seen, schema]);
  const target = typeof schema.$ref === 'string' && schema.$ref.split('/').slice(1).reduce(Reflect.get, root);
  // What several routes share is listed once, under its own name.
  if (target && /^#\/components\/schemas\/[A-Z]/.test(schema.$ref as string))
    return [`${path} is ${(schema.$ref as string).split('/').at(-1)}`];
  const words = [schema.enum ?? [], schema.const ?? []].flat().map((word) => `${path}=${JSON.stringify(word)}`);
  return [
    ...words,
    ...Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => [`${path}.${key}`, ...into(inner, `.${key}`)]),
    ...[target, schema.anyOf, schema.oneOf, schema.allOf].flat().flatMap((inner) => into(inner)),
    ...into(schema.items, '[]'),
    ...into(schema.additionalProperties, '.*'),
  ];
}

function routes() {
  const api = JSON.parse(JSON.stringify(describeApi()));
  const schemaIn = (part?: { content: Record<string, { schema: object }> }) =>
    part?.content['application/json']?.schema;
  const shared = Object.keys(api.components.schemas).filter((name) => /^[A-Z]/.test(name));
  return [
    ...shared.flatMap((name) => under('api', keysOf(api.components.schemas[name], api, name))),
    ...Object.keys(api.paths).flatMap((path) =>
      Object.keys(api.paths[path]).flatMap((method) => {
        const { parameters, requestBody, responses } = api.paths[path][method];
        const route = `route ${method.toUpperCase()} ${path}`;
        // A policy has the configuration's keys, which are listed already.
        const body = keysOf(schemaIn(requestBody), api, 'body').filter((key) => !key.startsWith('body.policy.'));
        const given = parameters.map(({ name }: { name: string }) => `?${name}`);
        return [route, ...under(route, [...given, ...body, ...keysOf(schemaIn(responses[200]), api, 'answer')])];
      }),
    ),
  ];
}

/** Down to the parts whose keys are the user's own, or depend on the event, or are there only on a slow machine. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (!isRecord(value) || /\.(data|payload|policy|troubles\[\])$/.test(path)) return [];
  return Object.entries(value).flatMap(([key, inner]) => [`${path}.${key}`, ...fieldsOf(inner, `${path}.${key}`)]);
}

/** Runs commands, and keeps the fields of their answers. */
function recorder(pool: TestPool) {
  const fields: string[] = [];
  const ask = async (name: string, ...args: string[]) => {
    const answer = (await pool.cli(...name.split(' '), ...args, '--json')).json();
    expect(Boolean(answer.error), `${name}: ${JSON.stringify(answer)}`).toBe(args[0] === 'unknown');
    fields.push(...under(`json ${name}`, fieldsOf(answer)));
    return answer;
  };
  return { ask, fields };
}

async function trafficFields() {
  const { pool } = await site('nginx');
  const { ask, fields } = recorder(pool);
  await expect.poll(async () => (await pool.yard.traffic.status('shop')).backends[0]?.measured).toBeTruthy();
  await ask('traffic status', 'shop');
  const { id } = await ask('traffic propose', 'shop', '--weights', 'blue=50,green=50');
  await (await approve(pool.yard.task(id))).result();
  await ask('traffic rollback', 'shop');
  return fields;
}

async function jsonFields(pool: TestPool) {
  const task = {
    id: 'a',
    repo: 'shop',
    estimate: '1m',
    payload: { steps: [{ exit: 1, print: 'No.' }, { write: { a: 'a' } }] },
  };
  writeFileSync(join(pool.dir, 'a.json'), JSON.stringify(task));
  const { ask, fields } = recorder(pool);
  await ask('submit', '--file', 'a.json', '--dry-run');
  await ask('submit', '--file', 'a.json');
  const { digest } = (await ask('wait', 'a')).tasks[0].gate;
  await expect
    .poll(async () => [(await pool.yard.fleet()).gates.length, (await pool.yard.gates()).length])
    .toEqual([1, 1]);
  for (const name of ['list', 'fleet', 'report', 'policy history', 'tokens new', 'tokens list', 'keys new'])
    await ask(name);
  for (const name of ['why', 'diff']) await ask(name, 'a');
  for (const name of ['plan', 'simulate']) await ask(name, 'a.json');
  await ask('approve', 'a', '--digest', digest);
  await pool.workflow('a').result();
  await ask('show', 'a');
  await ask('show', 'unknown');
  await ask('logs', 'a', '--attempt', '1');
  const gated = await pool.submit({ id: 'b', approval: 'always' }, {}, { exit: 65 }, {});
  for (const [name, ...args] of [['rework', '--note', 'Again'], ['retry'], ['reject']]) {
    await gated.waitForGate();
    await ask(name!, 'b', ...args);
  }
  await pool.submit({ id: 'c', delay: '1d' });
  await ask('reschedule', 'c', '--delay', '2d');
  await ask('cancel', 'c');
  await ask('drain', 'alpha');
  for (const name of ['pause', 'resume', 'rebuild', 'doctor']) await ask(name);
  pool.configure({ repos: { shop: {} }, retry: { attempts: 4 } });
  for (const name of ['policy apply', 'policy rollback']) await ask(name, '--yes');
  await ask('schedule add', 'nightly', 'Tidy up', '--every', '1000d');
  await expect.poll(() => pool.yard.schedules.list()).toHaveLength(1);
  await ask('schedule list');
  await ask('schedule remove', 'nightly');
  for (const name of ['audit verify', 'audit show', 'keys list', 'init']) await ask(name);
  await ask('tokens revoke', (await ask('tokens new')).id);
  await ask('backup', 'yard.tar.gz');
  const ready = await pool.start('worker', '--control', '--json');
  fields.push(...under('json up', fieldsOf(JSON.parse(ready.output.stdout))));
  return [...fields, ...under('agent request', Object.keys(pool.records('start')[0]!.request))];
}

it('has lost nothing of the public surface, and has all of it on record', async () => {
  const pool = await idlePool();
  const web = await startConsole(pool, { repos: { shop: {} } });
  const { yard } = pool;
  const config = JSON.parse(read('dist/yardmaster.schema.json'));
  const surface = new Set([
    ...under('export', Object.keys(library)),
    ...under('export', read('dist/client/index.d.ts').match(/(?<=[{,] (type )?)\w+(?=,| \})/g)!),
    ...[yard, yard.task('a'), yard.policies, yard.traffic, yard.schedules].flatMap(({ constructor: { name } }) => {
      const files = ['yard', 'tasks/task-handle', 'changes/policies', 'changes/traffic', 'tasks/schedules'].map(
        (file) => read(`dist/client/${file}.d.ts`),
      );
      const [body] = new RegExp(`class ${name} \\{[^]*?\\n\\}`).exec(files.join(''))!;
      return under(`member ${name}`, body.match(/(?<=^ {4}(readonly |get )?)\w+(?=[(:<])/gm)!);
    }),
    ...commandsOf(createProgram(), 'yardmaster'),
    ...under('config', keysOf(config, config)),
    ...routes(),
    ...(await jsonFields(pool)),
    ...(await trafficFields()),
    ...under(
      'exit',
      Object.entries(EXIT).map((entry) => entry.join(' ')),
    ),
    ...under('scope', Object.keys(SCOPES)),
    ...under('metric', (await web.call('/metrics', await web.token('metrics'))).text.match(/(?<=# TYPE )\w+/g)!),
    ...under('workflow', Object.keys(await import('../../../workflows/index.js'))),
    ...under('signal', [SIGNAL.submit, SIGNAL.order, SIGNAL.reschedule, ...DECISION_KINDS]),
    ...under('update', Object.values(UPDATE)),
    ...under('query', [QUERY.status, QUERY.fleet]),
    ...under(
      'attribute',
      Object.values(SEARCH_ATTRIBUTES).map(({ name }) => name),
    ),
  ]);

  const lines = () => readFileSync(FILE, 'utf8').split('\n').filter(Boolean);
  if (process.env.RECORD_SURFACE)
    writeFileSync(FILE, `${[...new Set([...lines(), ...surface])].toSorted().join('\n')}\n`);
  const recorded = new Set(lines());
  expect(
    [...recorded].filter((line) => !surface.has(line)),
    'These are gone. Put them back.',
  ).toEqual([]);
  expect(
    [...surface].filter((line) => !recorded.has(line)),
    'These are new. Run with RECORD_SURFACE=1.',
  ).toEqual([]);
});
