// A `command` agent: it reads one task as JSON on stdin, and edits the folder that it starts in.
import { readFileSync, writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';

const { payload, attempt, feedback } = await json(process.stdin);

const CODEMODS = {
  rename: (code) => code.replaceAll(new RegExp(`\\b${payload.from}\\b`, 'g'), payload.to),
  'strict-equality': (code) => code.replaceAll(/ ([=!]=) /g, ' $1= '),
  'replace-var': (code) =>
    code.replaceAll(/\bvar (\w+)/g, (_, name) => {
      const assignments = code.match(new RegExp(`\\b${name} [-+*/]?= `, 'g')) ?? [];
      return `${assignments.length > 1 ? 'let' : 'const'} ${name}`;
    }),
};

const codemod = CODEMODS[payload?.codemod];
if (!codemod) {
  console.error(`The payload names no codemod. There are: ${Object.keys(CODEMODS).join(', ')}.`);
  process.exit(65); // The task's own fault, so it is not retried.
}

// The one staged event: a task can ask for a crash, to show a retry.
if (attempt <= (payload.crashes ?? 0)) {
  console.error('Crashing, as the task asked.');
  process.exit(1);
}

// At first it edits only the file that it was given. When the checks fail, it also edits the files that they name.
const blamed = feedback?.match(/\bsrc\/\w+\.mjs/g) ?? [];
for (const file of new Set([payload.file, ...blamed])) {
  writeFileSync(file, codemod(readFileSync(file, 'utf8')));
  console.log(`${payload.codemod}: ${file}`);
}
