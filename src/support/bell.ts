import { type Clock, systemClock } from './clock.js';

/** Wakes one background loop. A ring while the loop is busy is kept for its next wait. */
export class Bell {
  #rung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#rung = true;
    this.#wake?.();
  };

  /** Resolves once the bell has rung, or after `timeoutMs`. */
  async wait(timeoutMs?: number, clock: Clock = systemClock): Promise<void> {
    if (!this.#rung) {
      const cancel = timeoutMs === undefined ? undefined : clock.after(timeoutMs, this.ring);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      cancel?.();
    }
    this.#wake = undefined;
    this.#rung = false;
  }
}
