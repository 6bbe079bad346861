/**
 * Stores one job's progress, a write at a time. Values that come meanwhile are replaced by the
 * latest, so a handler that never awaits can neither flood the database nor store them out of order.
 */
export class ProgressWriter {
  /** Resolves once nothing is left to write. Never rejects. */
  idle: Promise<void> = Promise.resolve();
  readonly #write: (json: string) => Promise<void>;
  #latest = '';
  #nextWrite: Promise<void> | undefined;

  constructor(write: (json: string) => Promise<void>) {
    this.#write = write;
  }

  /** Resolves once `json`, or a later value, is stored. Ignoring a failure doesn't bring the process down. */
  report(json: string): Promise<void> {
    this.#latest = json;
    if (!this.#nextWrite) {
      this.#nextWrite = this.idle.then(() => {
        this.#nextWrite = undefined;
        return this.#write(this.#latest);
      });
      this.idle = this.#nextWrite.catch(() => {});
    }
    return this.#nextWrite;
  }
}
