import { untilAborted } from './signals.js';

/** Calls that wait for the same thing. Unlike a shared promise, it keeps nothing of one that has given up. */
export class Waitlist<Value = void> {
  readonly #waiters = new Set<PromiseWithResolvers<Value>>();

  get size(): number {
    return this.#waiters.size;
  }

  wait(signal: AbortSignal): Promise<Value> {
    const waiter = Promise.withResolvers<Value>();
    this.#waiters.add(waiter);
    return untilAborted(waiter.promise, signal).finally(() => this.#waiters.delete(waiter));
  }

  resolve(value: Value): void {
    for (const { resolve } of this.#waiters) resolve(value);
  }

  reject(error: unknown): void {
    for (const { reject } of this.#waiters) reject(error);
  }
}
