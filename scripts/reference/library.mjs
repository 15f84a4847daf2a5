import { code, read } from './markdown.mjs';

const PARTS = {
  'connection/open': ['ConnectOptions'],
  yard: ['Yard'],
  'tasks/list': ['ListOptions'],
  'tasks/task-handle': ['TaskHandle', 'DecisionOptions', 'RetryOptions', 'DiffOptions', 'LogOptions'],
  'tasks/wait': ['WaitOptions'],
  'tasks/schedules': ['Schedules'],
  'changes/policies': ['Policies', 'PolicyOptions'],
  'changes/traffic': ['Traffic'],
};

function declarationOf(file, name) {
  const declared = new RegExp(`^export (?:declare )?((?:class|interface|type) ${name}\\b[^]*?^\\})`, 'm');
  return declared
    .exec(read(`dist/client/${file}.d.ts`))[1]
    .replaceAll(/^ +(#private|private |constructor\().*\n/gm, '');
}

export function library() {
  return [
    '# Library',
    '`connect(options)` gives a `Yard`; see [the example](../library.md#the-library). The library loads no worker and no database driver. It throws an `InputError`, `RefusedError`, `NotFoundError`, `UnreachableError` or `WaitTimeoutError`. Each is a `YardError`, with a [code](errors.md). Tasks have the same [fields](tasks.md) as in the CLI.',
    ...Object.entries(PARTS).flatMap(([file, names]) =>
      names.flatMap((name) => [`## ${code(name)}`, `\`\`\`ts\n${declarationOf(file, name)}\n\`\`\``]),
    ),
  ];
}
