import { hash, randomUUID } from 'node:crypto';
import { systemClock } from '../../support/clock.js';

const slots = 2 ** 16;

/** Counts by sender without keeping any: it has only counters, which a salt shares out afresh in each period. */
export class SenderCounts {
  readonly #periodMs: number;
  readonly #counts = new Uint32Array(slots);
  #salt: string | undefined;

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
  }

  /** Gives the sender's count in this period as it was before. One that has reached `max` stays there. */
  add(sender: string, amount: number, max = Infinity): number {
    this.#salt ??= this.#beginPeriod();
    const slot = hash('sha256', this.#salt + sender, 'buffer').readUInt16LE();
    const before = this.#counts[slot] as number;
    if (before < max) this.#counts[slot] = before + amount;
    return before;
  }

  #beginPeriod(): string {
    const end = () => {
      this.#salt = undefined;
      this.#counts.fill(0);
    };
    systemClock.after(this.#periodMs, end, { background: true });
    return randomUUID();
  }
}
