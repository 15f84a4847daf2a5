import { DefaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

const standard = new DefaultPayloadConverter();

/**
 * The standard converter throws on a payload that it cannot decode, before any handler sees it, and that would fail the
 * workflow task on every retry. Here such a message arrives as a missing one, and its handler refuses it.
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => standard.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return standard.fromPayload(payload);
    } catch {
      return standard.fromPayload(standard.toPayload(null));
    }
  },
};
