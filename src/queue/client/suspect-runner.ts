import { finishesWithin } from '../../support/signals.js';
import type { QueueWorker } from './worker.js';

/** After a wait that came to nothing, other jobs get this many times as long before the next. */
const restFactor = 4;

/**
 * Runs suspects, which are jobs that have twice lost their process, with no other job beside them.
 * If the process dies again it is then clear which job killed it.
 */
export class SuspectRunner {
  /** While true, every worker is halted. */
  active = false;
  readonly #workers: ReadonlySet<QueueWorker>;
  readonly #firstPatienceMs: number;
  #patienceMs: number;
  #notBefore = 0;

  constructor(workers: ReadonlySet<QueueWorker>, patienceMs: number) {
    this.#workers = workers;
    this.#firstPatienceMs = patienceMs;
    this.#patienceMs = patienceMs;
  }

  async runSuspectsOf(queues: string[]): Promise<void> {
    if (queues.length === 0 || this.active || performance.now() < this.#notBefore) return;
    this.active = true;
    for (const worker of this.#workers) worker.halt();

    if (await this.#awaitIdle()) {
      for (const worker of this.#workers) while (queues.includes(worker.queue) && (await worker.runSuspect()));
    }

    this.active = false;
    for (const worker of this.#workers) worker.resume();
  }

  /** A very long job must not keep every other from starting, so the wait is limited, and grows. */
  async #awaitIdle(): Promise<boolean> {
    const clear = await finishesWithin(
      this.#patienceMs,
      Promise.all([...this.#workers].map((worker) => worker.idle())),
    );
    this.#notBefore = clear ? 0 : performance.now() + this.#patienceMs * restFactor;
    this.#patienceMs = clear ? this.#firstPatienceMs : this.#patienceMs * 2;
    return clear;
  }
}
