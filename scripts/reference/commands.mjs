import { createProgram } from '../../dist/cli/program.js';
import { code, sentence, table } from './markdown.mjs';

function optionsOf({ options }) {
  const rows = options.map(({ flags, description, defaultValue }) => [
    code(flags),
    sentence(description) + (defaultValue === undefined ? '' : ` (default: ${defaultValue})`),
  ]);
  return rows.length > 0 && table(['Option', 'Meaning'], rows);
}

function examplesOf(command) {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const lines = help.match(/(?<=^ {2})yardmaster .*/gm);
  return lines && `\`\`\`text\n${lines.join('\n')}\n\`\`\``;
}

function partsOf(command, above = []) {
  const words = [...above, command.name()];
  if (command.commands.length > 0) return command.commands.flatMap((inner) => partsOf(inner, words));
  const given = command.registeredArguments;
  const usage = given.map((one) => {
    const name = `${one.name().toUpperCase()}${one.variadic ? '...' : ''}`;
    return one.required ? name : `[${name}]`;
  });
  return [
    `### ${code([...words, ...usage].join(' '))}`,
    `${sentence(command.description()).replace(/\.$/, '')}.`,
    ...given.map((one) => one.description && `${code(one.name().toUpperCase())}: ${one.description}.`),
    optionsOf(command),
    examplesOf(command),
  ];
}

export function commands() {
  const program = createProgram();
  const groups = [...new Set(program.commands.map((command) => command.helpGroup()))];
  return [
    '# Commands',
    'Results go to stdout, and progress to stderr. Submissions, decisions and orders need no worker: Temporal stores them until one is up. Every command takes these options:',
    optionsOf(program),
    table(
      ['Exit code', 'Meaning'],
      [
        'Success',
        'The work, the request or the connection failed',
        'Bad input. Nothing was changed',
        'A task or change that was waited for needs a person',
        'A wait passed its `--timeout`',
      ].map((meaning, number) => [String(number), meaning]),
    ),
    ...groups.flatMap((group) => [
      `## ${group.replace(':', '')}`,
      ...program.commands.filter((command) => command.helpGroup() === group).flatMap((command) => partsOf(command)),
    ]),
  ];
}
