import { expect, it } from 'vitest';
import { findSecrets } from '../../../activities/adapters/secrets/secret-scan.js';

it('keeps nothing of a scan, so that a worker neither grows nor slows with each', async () => {
  const token = `ghp_${'a1B2'.repeat(9)}`;
  expect(await findSecrets(`token = ${token}`)).toEqual([{ kind: 'github', value: token }]);
  expect(performance.getEntriesByType('mark').filter(({ name }) => name.startsWith('@core'))).toEqual([]);
});
