/** Lets a fixed number of callers in at once, in the order in which they came. */
export class Semaphore {
  private running = 0;
  private readonly waiting = new Set<() => void>();

  constructor(public limit: number) {}

  async run<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    await this.enter(signal);
    try {
      return await work();
    } finally {
      this.running -= 1;
      this.admit();
    }
  }

  private enter(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.waiting.delete(proceed);
        reject(signal?.reason);
      };
      const proceed = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve();
      };
      signal?.addEventListener('abort', leave, { once: true });
      this.waiting.add(proceed);
      this.admit();
    });
  }

  private admit(): void {
    for (const proceed of this.waiting) {
      if (this.running >= this.limit) return;
      this.waiting.delete(proceed);
      this.running += 1;
      proceed();
    }
  }
}
