import { untilAborted } from './signals.js';

/** Calls that wait for the same thing. Unlike a shared promise, it keeps nothing of one that has given up. */
export class Waitlist<Value = void> {
  readonly #waiters = new Set<{ resolve(value: Value): void; reject(error: unknown): void }>();

  get size(): number {
    return this.#waiters.size;
  }

  wait(signal: AbortSignal): Promise<Value> {
    let leave = () => {};
    const next = new Promise<Value>((resolve, reject) => {
      const waiter = { resolve, reject };
      this.#waiters.add(waiter);
      leave = () => this.#waiters.delete(waiter);
    });
    return untilAborted(next, signal).finally(leave);
  }

  resolve(value: Value): void {
    for (const { resolve } of this.#waiters) resolve(value);
  }

  reject(error: unknown): void {
    for (const { reject } of this.#waiters) reject(error);
  }
}
