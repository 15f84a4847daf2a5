import { taskDetails, taskSummary } from '../../dist/console/api/shapes.js';
import { CHANGE_STATES } from '../../dist/core/change/states.js';
import { taskSchema } from '../../dist/core/schemas/task.js';
import { TASK_STATES, TASK_STATUSES } from '../../dist/core/task/states.js';
import { keysOf, valuesOf } from './configuration.mjs';
import { code, codes, meanings, mustAgree, read, sourceText, table } from './markdown.mjs';

const rowsOf = (described) => Object.entries(described).map(([name, cells]) => [code(name), cells].flat());

export function tasks() {
  const { about, fields, states, output, aboutOutput, rules } = meanings('tasks');
  const keys = keysOf(taskSchema, () => true);
  mustAgree('tasks', [...keys.keys()], Object.keys(fields));
  mustAgree('tasks', TASK_STATUSES, Object.keys(states));
  mustAgree('tasks', Object.keys(taskDetails.shape), Object.keys(output));
  const [source, flagged] = [sourceText(), read('core/review/rules.ts').match(/(?<=(rule: |flag\(\s*)')\w+/g)];
  mustAgree('tasks', flagged, Object.keys(rules), (rule) => source.includes(`'${rule}'`));

  const moves = [TASK_STATES, CHANGE_STATES].flatMap((known) =>
    Object.values(known).flatMap(({ status, next }) => next.map((to) => `${status} ${known[to].status}`)),
  );
  const nextOf = (from) => TASK_STATUSES.filter((to) => to !== from && moves.includes(`${from} ${to}`));
  const outputRows = (isInList) =>
    rowsOf(Object.fromEntries(Object.entries(output).filter(([name]) => name in taskSummary.shape === isInList)));
  return [
    '# Tasks',
    '## Fields',
    about,
    table(
      ['Field', 'Meaning'],
      Object.entries(fields).map(([name, meaning]) => [code(name), meaning + valuesOf(keys.get(name))]),
    ),
    '## States',
    table(
      ['State', 'Meaning', 'Can become'],
      TASK_STATUSES.map((state) => [code(state), states[state], codes(nextOf(state))]),
    ),
    '## Review rules',
    table(['Rule', 'Fires when', 'Effect'], rowsOf(rules)),
    '## JSON',
    aboutOutput,
    table(['Field', 'Meaning'], outputRows(true)),
    '`show` and `wait` add these:',
    table(['Field', 'Meaning'], outputRows(false)),
  ];
}
