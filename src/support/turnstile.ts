/** Lets a few tasks run at once, and the next ones only in a later turn of the event loop. */
export class Turnstile {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(width: number) {
    this.#free = width;
  }

  async pass<T>(task: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.add(resolve));
    try {
      return await task();
    } finally {
      setImmediate(this.#admitNext);
    }
  }

  readonly #admitNext = (): void => {
    const next = this.#waiting.values().next().value;
    if (next && this.#waiting.delete(next)) next();
    else this.#free++;
  };
}
