import { hash, randomUUID } from 'node:crypto';
import { systemClock } from '../../support/clock.js';
import { WaybillError } from '../../support/errors.js';

const slots = 2 ** 16;

/** Limits each address without keeping any: it has only counters, which a salt shares out afresh in each period. */
export class RateLimiter {
  readonly #max: number;
  readonly #perMs: number;
  readonly #counts = new Uint32Array(slots);
  #salt: string | undefined;

  constructor({ max, per }: { max: number; per: number }) {
    this.#max = max;
    this.#perMs = per;
  }

  take(address: string): void {
    this.#salt ??= this.#beginPeriod();
    const slot = hash('sha256', this.#salt + address, 'buffer').readUInt16LE();
    const count = this.#counts[slot] as number;
    if (count >= this.#max) throw new WaybillError('OVERLOADED', 'This address has sent too many reports. Slow down.');
    this.#counts[slot] = count + 1;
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
