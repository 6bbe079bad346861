import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from './support/clock.js';
import type { Duration } from './support/duration.js';
import { check, duration } from './support/options.js';

/** Each commit in memory takes one turn of the event loop, and a job a handful of commits. */
const turnsToSettle = 50;

interface Timer {
  at: number;
  callback(): void;
}

/** A clock for `open(':memory:', { clock })` that moves only when a test advances it. */
export class TestClock implements Clock {
  readonly #timers = new Set<Timer>();
  #now: number;

  constructor(start: Date | number = Date.now()) {
    this.#now = Number(start);
  }

  now(): number {
    return this.#now;
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer = { at: this.#now + delayMs, callback };
    this.#timers.add(timer);
    if (delayMs <= 0) setImmediate(() => this.#fireDue());
    return () => this.#timers.delete(timer);
  }

  /** Jumps ahead at once, as if the process had slept. It resolves after giving what became due some turns to run. */
  async advance(by: Duration): Promise<void> {
    this.#now += check(duration, by, 'advance()');
    this.#fireDue();
    for (let turn = 0; turn < turnsToSettle; turn++) await nextTurn();
  }

  #fireDue(): void {
    const due = [...this.#timers].filter(({ at }) => at <= this.#now).sort((a, b) => a.at - b.at);
    for (const timer of due) if (this.#timers.delete(timer)) timer.callback();
  }
}
