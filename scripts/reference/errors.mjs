import { code, codes, meanings, mustAgree, read, sourceText, table } from './markdown.mjs';

const RAISED =
  /(?<=(?:new \w+Error\(\s*(?:\d+,\s*)?|(?<!addIssue\(\{\s*)\bcode: |escalat(?:ion|e)\(\s*|failure\(\s*'\w+',\s*|refuse\(\s*)')[a-z]+(?:_[a-z0-9]+)*(?=',(?!\s*\{))/g;

export function errors() {
  const { introduction, sections, alerts } = meanings('errors');
  const source = sourceText();
  const described = Object.values(sections).flatMap((rows) => Object.keys(rows).flatMap((names) => names.split(', ')));
  // Some are made of a service's name or of a number.
  const isRaised = (name) =>
    source.includes(`'${name}'`) ||
    source.includes(`}_${name.replace(/^[a-z]+_/, '')}\``) ||
    source.includes(`\`${name.replace(/N$/, '')}$`);
  mustAgree('errors', source.match(RAISED), described, isRaised);
  const kinds = /CHANGE_ALERTS = [^;]*;[^]*?kind:[^;]*;/.exec(read('core/routing/health/alerts.ts'))[0];
  mustAgree(
    'errors',
    [...kinds.match(/(?<=(\||\[|,) ?')(?!owner)[\w-]+/g), 'repository', 'machine'],
    Object.keys(alerts),
  );
  return [
    '# Error codes',
    introduction,
    ...Object.entries(sections).flatMap(([title, rows]) => [
      `## ${title}`,
      table(
        ['Code', 'Cause', 'Cure'],
        Object.entries(rows).map(([names, cells]) => [codes(names.split(', ')), ...cells]),
      ),
    ]),
    '## Alerts',
    table(
      ['Kind', 'Cause'],
      Object.entries(alerts).map(([kind, cause]) => [code(kind), cause]),
    ),
  ];
}
