/** A clock that moves only when a test advances it. */
export class ManualClock {
  #now = Date.UTC(2030, 0, 1);
  #timers = new Set();

  now() {
    return this.#now;
  }

  after(delayMs, callback) {
    const timer = { at: this.#now + delayMs, callback };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  advance(ms) {
    this.#now += ms;
    for (const timer of [...this.#timers].sort((a, b) => a.at - b.at)) {
      if (timer.at <= this.#now && this.#timers.delete(timer)) timer.callback();
    }
  }

  /** Gives background tasks, which sleep on this clock, turns until `holds` resolves to true. */
  async tickUntil(holds) {
    for (let tick = 0; !(await holds()); tick++) {
      if (tick === 1000) throw new Error('The condition never held');
      this.advance(1000);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }
}
