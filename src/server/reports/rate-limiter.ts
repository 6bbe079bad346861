import { hash, randomUUID } from 'node:crypto';
import { systemClock } from '../../support/clock.js';
import { WaybillError } from '../../support/errors.js';

const slots = 2 ** 16;

export interface Rate {
  max: number;
  per: number;
}

export const slowDown = () => new WaybillError('OVERLOADED', 'This address has sent too many reports. Slow down.');

/** Limits each sender without keeping any: it has only counters, which a salt shares out afresh in each period. */
export class RateLimiter {
  readonly #max: number;
  readonly #perMs: number;
  readonly #counts = new Uint32Array(slots);
  #salt: string | undefined;

  constructor({ max, per }: Rate) {
    this.#max = max;
    this.#perMs = per;
  }

  /** Any cost passes while some of the allowance is left, so none is too large for ever. */
  take(sender: string, cost = 1): void {
    this.#salt ??= this.#beginPeriod();
    const slot = hash('sha256', this.#salt + sender, 'buffer').readUInt16LE();
    const count = this.#counts[slot] as number;
    if (count >= this.#max) throw slowDown();
    this.#counts[slot] = count + cost;
  }

  #beginPeriod(): string {
    const end = () => {
      this.#salt = undefined;
      this.#counts.fill(0);
    };
    systemClock.after(this.#perMs, end, { background: true });
    return randomUUID();
  }
}
