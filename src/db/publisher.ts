const debounceMs = 5;

/** Passes topics on to other processes: the first at once, and those that follow it in batches. */
export class Publisher {
  readonly #send: (topics: string[]) => void;
  readonly #unsent = new Set<string>();
  #debounce: NodeJS.Timeout | undefined;

  constructor(send: (topics: string[]) => void) {
    this.#send = send;
  }

  publish(topics: Iterable<string>): void {
    for (const topic of topics) this.#unsent.add(topic);
    if (!this.#debounce) this.#flush();
  }

  close(): void {
    this.#flush();
    clearTimeout(this.#debounce);
  }

  readonly #flush = (): void => {
    clearTimeout(this.#debounce);
    this.#debounce = undefined;
    if (this.#unsent.size === 0) return;
    this.#send([...this.#unsent]);
    this.#unsent.clear();
    this.#debounce = setTimeout(this.#flush, debounceMs);
  };
}
