import { setTimeout as sleep } from 'node:timers/promises';
import { get } from '../../activities/adapters/proxies/get.js';

export interface Load {
  /** Who has answered how often. A failure counts under its status or its error. */
  answers: Map<string, number>;
  stop(): Promise<unknown>;
}

/** Steady requests, each on a fresh connection. It ends by itself after `maxMs`. */
export function startLoad(url: string, { clients = 4, pauseMs = 10, maxMs = 600_000 } = {}): Load {
  const answers = new Map<string, number>();
  let untilMs = Date.now() + maxMs;
  const client = async (): Promise<void> => {
    while (Date.now() < untilMs) {
      const answer = await get(url).then(
        ({ status, body }) => (status === 200 ? body : `failed: ${status}`),
        (error: Error) => `failed: ${error.message}`,
      );
      answers.set(answer, (answers.get(answer) ?? 0) + 1);
      await sleep(pauseMs);
    }
  };
  const running = Promise.all(Array.from({ length: clients }, client));
  return {
    answers,
    stop() {
      untilMs = 0;
      return running;
    },
  };
}

export const failuresOf = ({ answers }: Load): number =>
  [...answers].reduce((sum, [name, count]) => sum + (name.startsWith('failed') ? count : 0), 0);
