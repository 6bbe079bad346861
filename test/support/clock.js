import { setTimeout as sleep } from 'node:timers/promises';
import { TestClock } from '../../dist/testing.js';

export class ManualClock extends TestClock {
  constructor(start = Date.UTC(2030, 0, 1)) {
    super(start);
  }

  /** Gives background tasks, which sleep on this clock, turns until `holds` resolves to true. */
  async tickUntil(holds) {
    for (let tick = 0; !(await holds()); tick++) {
      if (tick === 1000) throw new Error('The condition never held');
      await this.advance(1000);
      await sleep(10);
    }
  }
}
