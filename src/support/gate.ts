import { closedError } from './errors.js';

/** Lets calls in until it is closed. Closing waits for those that are inside. */
export class Gate {
  #closed = false;
  #inside = 0;
  #emptied: PromiseWithResolvers<void> | undefined;

  check(): void {
    if (this.#closed) throw closedError();
  }

  /** `call` starts at once. Whatever it throws becomes a rejection. */
  async pass<T>(call: () => T | Promise<T>): Promise<T> {
    this.check();
    this.#inside++;
    try {
      return await call();
    } finally {
      if (--this.#inside === 0) this.#emptied?.resolve();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#inside === 0) return;
    this.#emptied ??= Promise.withResolvers();
    await this.#emptied.promise;
  }
}
