import { expect, it } from 'vitest';
import { importLabel } from '../../../core/protocol/names.js';
import { pullRequestBody } from '../../../core/review/pull-request.js';
import { bareView, initialSummary } from '../../../core/task/view.js';

function bodyWith(labels: string[]) {
  const task = { id: 'SHOP-1', prompt: 'The customer Acme cannot pay', labels };
  return pullRequestBody(bareView(initialSummary(task.id, task, 0), task));
}

it("has a prompt that was typed, and not an imported ticket's text", () => {
  expect(bodyWith(['urgent'])).toContain('Acme');
  expect(bodyWith([importLabel('0123abcd')])).not.toContain('Acme');
});
