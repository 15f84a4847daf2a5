export const UNAVAILABLE = 14;
/** CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, and the FAILED_PRECONDITION of a queue that nobody polls. */
export const NO_ANSWER: ReadonlySet<number> = new Set([1, 4, 8, 9]);

/** The status of the call to Temporal that an error comes from. */
export function grpcCodeOf(error: unknown): number | undefined {
  if (!(error instanceof Error)) return undefined;
  return 'metadata' in error && 'code' in error && typeof error.code === 'number'
    ? error.code
    : grpcCodeOf(error.cause);
}
