import { relative, resolve } from 'node:path';
import { defineConfig, type Plugin } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const ROOT = import.meta.dirname;

/** Tests run the compiled source, as the workers that they start do. Through vitest's own loader, it is half as fast. */
const compiledSource: Plugin = {
  name: 'compiled-source',
  enforce: 'pre',
  resolveId(id, importer = '') {
    const path = id.startsWith('../') ? relative(ROOT, resolve(importer, '..', id)) : '';
    return /^(cli|console(?!\/page)|workers|client|activities|workflows|ledger|core)\//.test(path)
      ? resolve(ROOT, 'dist', path)
      : null;
  },
};

const suite = (name: string, options = {}) => ({
  plugins: [compiledSource],
  test: {
    name,
    isolate: false,
    server: { deps: { external: [new RegExp(`^${ROOT}/dist/`)] } },
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Polls for an event. The limit is only there to end a test that has already failed.
    expect: { poll: { timeout: 60_000, interval: 150 } },
    ...options,
  },
});

/** The folders of `test/system`, with the time limits of those that need more. They all share one Temporal server. */
const SYSTEM = {
  integration: {},
  scheduling: {},
  backlog: {},
  team: {},
  trackers: { testTimeout: 400_000 },
  repositories: {},
  night: { testTimeout: 1_800_000 },
  governance: {},
  safety: {},
  upgrade: { testTimeout: 600_000 },
  traffic: {},
  console: {},
  package: { testTimeout: 900_000 },
  crash: {},
  healing: { testTimeout: 400_000 },
  programs: { hookTimeout: 600_000 },
  chaos: { testTimeout: 3_600_000 },
  browser: {},
  record: {},
};

/** The files that take minutes go first, or the run would end with one of them alone. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isLong = ({ moduleId }: TestSpecification) =>
      /\/(traffic\/changes|night|chaos|upgrade|package)\b/.test(relative(ROOT, moduleId));
    return (await super.sort(files)).toSorted((a, b) => Number(isLong(b)) - Number(isLong(a)));
  }
}

export default defineConfig({
  test: {
    pool: 'forks',
    // Much of a system test is waiting, so one more than the two cores that CI is sure to have.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      suite('unit', { include: ['test/**/*.test.ts'], exclude: ['test/system/**'] }),
      ...Object.entries(SYSTEM).map(([name, limits]) =>
        suite(name, { include: [`test/system/${name}/*.test.ts`], globalSetup: ['test/support/server.ts'], ...limits }),
      ),
    ],
  },
});
