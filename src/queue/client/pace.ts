/** A worker claims ahead only what it expects to start within this time. */
const horizonMs = 20;
const maxAhead = 1000;

/** Decides how many jobs a worker claims beyond its free slots: many if they are quick, and none if slow. */
export class Pace {
  readonly #concurrency: number;
  #averageMs = 0;
  /** Earned one finished job at a time, so that a few quick jobs can't start a hoard. */
  #credit = 0;

  constructor(concurrency: number) {
    this.#concurrency = concurrency;
  }

  get ahead(): number {
    if (this.#averageMs > horizonMs) return 0;
    return Math.min(this.#credit, Math.floor((this.#concurrency * horizonMs) / (this.#averageMs + 0.001)));
  }

  finished(durationMs: number): void {
    this.#averageMs += (durationMs - this.#averageMs) / Math.min(this.#credit + 1, 16);
    this.#credit = Math.min(this.#credit + 1, maxAhead);
  }

  /** The queue ran dry, or jobs went back: what comes next may be nothing like what came before. */
  reset(): void {
    this.#credit = 0;
  }
}
