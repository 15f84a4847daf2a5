import { defineConfig } from 'vitest/config';

const suite = (name: string, folders: string[], options = {}) => ({
  test: {
    name,
    include: folders.map((folder) => `test/${folder}/**/*.test.ts`),
    testTimeout: 90_000,
    hookTimeout: 90_000,
    // Polls for an event. The limit is only there to end a test that has already failed.
    expect: { poll: { timeout: 60_000, interval: 50 } },
    ...options,
  },
});
const onTemporal = { globalSetup: ['test/support/server.ts'] };

export default defineConfig({
  test: {
    pool: 'forks',
    maxWorkers: 2,
    projects: [
      suite('unit', ['unit', 'agents']),
      suite('integration', ['integration'], onTemporal),
      suite('scheduling', ['scheduling'], onTemporal),
      suite('backlog', ['backlog'], onTemporal),
      suite('night', ['night'], { ...onTemporal, testTimeout: 1_800_000 }),
      suite('governance', ['governance'], { ...onTemporal, testTimeout: 180_000 }),
      suite('safety', ['safety'], { ...onTemporal, testTimeout: 180_000 }),
      suite('upgrade', ['upgrade'], { ...onTemporal, testTimeout: 600_000 }),
      suite('traffic', ['traffic'], { ...onTemporal, testTimeout: 180_000 }),
      suite('console', ['console'], onTemporal),
      suite('package', ['package'], { ...onTemporal, testTimeout: 900_000 }),
      suite('crash', ['crash'], onTemporal),
      suite('programs', ['programs'], { ...onTemporal, hookTimeout: 600_000 }),
      suite('chaos', ['chaos'], { ...onTemporal, testTimeout: 3_600_000 }),
      suite('record', ['replay'], onTemporal),
      suite('browser', ['browser'], onTemporal),
    ],
  },
});
