import type { Decided } from '../../client/index.js';

const DONE = { approve: 'Approved', reject: 'Rejected', rework: 'Sent back', retry: 'Retrying' } as const;

export function describeDecided({ id, decision, confirmed }: Decided): string {
  return confirmed
    ? `${DONE[decision]} ${id}.`
    : `No worker answered. Temporal holds your ${decision} of ${id}, which takes effect when one is up, unless another decision was sent first.`;
}
