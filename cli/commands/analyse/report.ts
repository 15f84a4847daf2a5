import { reportOn } from '../../../core/analysis/report/report.js';
import { headlineOf, sectionsOf } from '../../../core/analysis/report/sections.js';
import { scenarioOf } from '../../../core/analysis/simulation/scenario.js';
import { isoTime } from '../../../core/util/duration.js';
import { printable } from '../../../core/util/text.js';
import { addPeriodOptions, type PeriodOptions, scopeOf } from '../../analysis/workload-options.js';
import { answer, examples, type Program, withLedgerLine } from '../../context.js';
import { say, style, writeOutput } from '../../output.js';
import { indent, table } from '../../render/table.js';

export function report(program: Program): void {
  const command = program
    .command('report')
    .summary('say what became of the tasks of a period or a label')
    .description(
      "Say what became of the tasks of a period or a label, and what the Researcher recommends. On the ledger's own machine it needs no server.",
    )
    .option('--html <file>', 'also write it as one page, with a timeline for each agent')
    .addHelpText(
      'after',
      examples('report', 'report --since 12h --html night.html', 'report --label sprint-12 --json'),
    );
  addPeriodOptions(command);
  command.action(async ({ html, ...given }) => {
    const period: PeriodOptions = given;
    const found = await withLedgerLine(program, async (line) => {
      const { config } = line;
      const scope = scopeOf(line, period);
      const { since, until, labels } = scope;
      const tasks = await line.all({ kind: 'history', since, until, labels });
      const history = { scope, tasks, waiting: await line.all({ kind: 'waiting', labels }) };
      const own = config?.holdsPolicy ? config : { policy: await line.one({ kind: 'policy' }), agents: {} };
      return reportOn(history, scenarioOf('configured', own), isoTime(Date.now()));
    });
    if (html !== undefined)
      writeOutput(html, await (await import('../../../core/analysis/report/page.js')).reportPage(found));
    answer(program, found, () => [
      `${printable(headlineOf(found))}.`,
      ...sectionsOf(found).flatMap(({ title, lines = [], table: cells }) => {
        const rows = cells
          ? table(
              cells.header.map((name) => name.toUpperCase()),
              cells.rows,
              2,
            )
          : [];
        return ['', style('bold', title), ...[...lines.map(printable), ...rows].map((line) => indent(line))];
      }),
    ]);
    if (found.tasks === 0) say('To look further back, add --since, as in --since 7d.');
  });
}
