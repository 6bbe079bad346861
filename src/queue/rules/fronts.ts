import type { Transaction } from '../../db/transaction.js';
import { type Front, lockNext, lockNextOfBacklog, type Order, type ReadyJob } from './ready.js';

/** A claim of this many is working off a backlog. */
const leastTake = 128;
/** How long a job that becomes ready ahead of the front, at the same priority, can be passed over. */
const trustMs = 100;

/**
 * PostgreSQL keeps a started job in the index of ready ones until its next vacuum, and a claim has to step over them all.
 * So while a backlog is worked off, claims start from where the queue's front was a moment ago.
 */
export class Fronts {
  readonly #seen = new Map<string, Front & { until: number }>();

  /** Locks a plain queue's next jobs. */
  async lockNext(tx: Transaction, order: Order): Promise<ReadyJob[]> {
    const { queue, take } = order;
    const large = tx.remote && take >= leastTake;
    const front = this.#seen.get(queue);
    if (large && front && performance.now() < front.until) {
      const jobs = await tx.all(lockNextOfBacklog.fromFront, { ...order, ...front });
      if (jobs.length === take) return jobs;
    }

    this.#seen.delete(queue);
    const jobs = await tx.all(large ? lockNextOfBacklog.fromStart : lockNext.usual.ifPlain, order);
    if (large && jobs.length === take) {
      const { rank, runAt } = jobs[0] as Front;
      this.#seen.set(queue, { rank, runAt, until: performance.now() + trustMs });
    }
    return jobs;
  }
}
