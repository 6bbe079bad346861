import { hostname } from 'node:os';
import type { Presence } from '../../placement/client/presence.js';
import { Bell } from '../../support/bell.js';
import { hasCode } from '../../support/errors.js';
import { farewellMs, finishesWithin, pause } from '../../support/signals.js';
import { holdKey } from '../hold.js';
import { Claims } from './claims.js';
import type { Session } from './session.js';
import { SuspectRunner } from './suspect-runner.js';
import type { QueueWorker } from './worker.js';

/** Prompts can come with every commit of another process. */
const reviewGapMs = 50;

/**
 * Workers under the client's heartbeat. After every beat, every error and every prompt it reviews what
 * they hold against the database, which frees jobs that never arrived and drops those that were taken.
 */
export class Supervisor {
  readonly workers = new Set<QueueWorker>();
  readonly claims: Claims;
  readonly #session: Session;
  readonly #presence: Presence;
  readonly #suspects: SuspectRunner;
  readonly #reviewDue = new Bell();
  #watch: AbortController | undefined;

  constructor(session: Session) {
    this.#session = session;
    this.#presence = session.presence;
    this.claims = new Claims(this.#reviewDue.ring);
    this.#suspects = new SuspectRunner(this.workers, this.#presence.settings.leaseMs);
    this.#presence.listeners.add(this.#onPulse);
    this.#onPulse();
    void this.#reviewWhenDue();
  }

  /** Gives the way to take the worker off again, once it has closed. */
  add(worker: QueueWorker): () => Promise<void> {
    const letGo = this.#presence.hold();
    this.workers.add(worker);
    if (this.#suspects.active) worker.halt();
    else worker.resume();

    return async () => {
      this.workers.delete(worker);
      // No stray job is then left to count as lost.
      if (this.workers.size === 0) await finishesWithin(farewellMs, this.#review());
      await letGo();
    };
  }

  readonly #onPulse = (): void => {
    const { clientId } = this.#presence;
    if (clientId !== this.claims.clientId) {
      this.claims.clientId = clientId;
      this.#watch?.abort();
      for (const worker of this.workers) worker.drop(() => true);
    }
    if (clientId === undefined) return;
    if (!this.#watch || this.#watch.signal.aborted) void this.#followPrompts(clientId);
    this.#reviewDue.ring();
  };

  async #followPrompts(clientId: number): Promise<void> {
    const watch = new AbortController();
    this.#watch = watch;
    try {
      for await (const _ of this.#session.work.watchHeld({ clientId }, { signal: watch.signal })) {
        this.#reviewDue.ring();
        await pause(reviewGapMs, watch.signal);
      }
    } catch {
      // The next beat watches again, and brings a review of its own.
    }
    watch.abort();
  }

  async #reviewWhenDue(): Promise<void> {
    for (;;) {
      await this.#reviewDue.wait();
      await this.#review();
    }
  }

  async #review(): Promise<void> {
    const { clientId } = this.claims;
    if (clientId === undefined) return;
    const workers = [...this.workers];
    try {
      const { lost, suspectQueues } = await this.#session.work.review({
        clientId,
        label: `${hostname()}:${process.pid}`,
        ...this.claims.snapshot(),
        held: workers.flatMap((worker) => worker.holds()).map(({ id, token }) => ({ id, token })),
        queues: [...new Set(workers.filter(({ closing }) => !closing).map(({ queue }) => queue))],
      });

      if (lost.length > 0) {
        const keys = new Set(lost.map(holdKey));
        for (const worker of workers) worker.drop((job) => keys.has(holdKey(job)));
      }
      void this.#suspects.runSuspectsOf(suspectQueues);
    } catch (error) {
      if (!hasCode(error, 'LEASE_LOST')) this.#session.report(error);
    }
  }
}
