/** Wake-ups by topic. A notice says only that something may have changed: the listener must look. */
export class Notices {
  readonly #listeners = new Map<string, Set<() => void>>();

  /** Returns the way to stop listening. */
  listen(topic: string, listener: () => void): () => void {
    const listeners = this.#listeners.getOrInsertComputed(topic, () => new Set());
    listeners.add(listener);
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }

  /** Wakes the listeners of `topic`, or of every topic if it isn't known. */
  wake(topic: string | undefined): void {
    const audiences = topic === undefined ? this.#listeners.values() : [this.#listeners.get(topic) ?? []];
    for (const listeners of audiences) for (const listener of listeners) listener();
  }
}
