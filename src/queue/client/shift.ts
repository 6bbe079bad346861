import { Presence, type PresenceSettings } from '../../placement/presence.js';
import { Bell } from '../../support/bell.js';
import { hasCode } from '../../support/errors.js';
import { finishesWithin, pause } from '../../support/signals.js';
import { holdKey } from '../hold.js';
import { Claims } from './claims.js';
import type { Session } from './session.js';
import { Solo } from './solo.js';
import type { QueueWorker } from './worker.js';

/** Prompts can come with every commit of another process. */
const reviewGapMs = 50;
/** How long each last call gets. Without them, the heartbeat's expiry does the same a little later. */
const farewellMs = 500;

/**
 * Workers under one heartbeat. After every beat, every error and every prompt it reviews what they
 * hold against the database, which frees jobs that never arrived and drops those that were taken.
 */
export class Shift {
  readonly workers = new Set<QueueWorker>();
  readonly claims: Claims;
  readonly #session: Session;
  readonly #presence: Presence;
  readonly #solo: Solo;
  readonly #reviewDue = new Bell();
  readonly #ending = new AbortController();
  readonly #reviewing: Promise<void>;
  #watch: AbortController | undefined;

  constructor(session: Session, settings: PresenceSettings) {
    this.#session = session;
    this.claims = new Claims(this.#reviewDue.ring);
    this.#solo = new Solo(this.workers, settings.leaseMs);
    this.#presence = new Presence(session.keeper, settings, session.report, (clientId) => this.#onPulse(clientId));
    this.#reviewing = this.#reviewUntilEnd();
  }

  add(worker: QueueWorker): void {
    this.workers.add(worker);
    if (this.#solo.active) worker.halt();
    else worker.resume();
  }

  async end(): Promise<void> {
    this.#ending.abort();
    this.#watch?.abort();
    this.#reviewDue.ring();
    await finishesWithin(farewellMs, this.#reviewing);
    await finishesWithin(farewellMs, this.#presence.close());
  }

  #onPulse(clientId: number): void {
    if (this.#ending.signal.aborted) return;
    if (clientId !== this.claims.clientId) {
      this.claims.clientId = clientId;
      this.#watch?.abort();
      for (const worker of this.workers) worker.drop(() => true);
    }
    if (!this.#watch || this.#watch.signal.aborted) void this.#followPrompts(clientId);
    this.#reviewDue.ring();
  }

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

  /** The last review comes after the end has begun, so that no stray job is left to count as lost. */
  async #reviewUntilEnd(): Promise<void> {
    for (let last = false; !last; ) {
      await this.#reviewDue.wait();
      last = this.#ending.signal.aborted;
      await this.#review().catch((error) => {
        if (!hasCode(error, 'LEASE_LOST')) this.#session.report(error);
      });
    }
  }

  async #review(): Promise<void> {
    const { clientId } = this.claims;
    if (clientId === undefined) return;
    const workers = [...this.workers];
    const { lost, suspectQueues } = await this.#session.work.review({
      clientId,
      ...this.claims.snapshot(),
      held: workers.flatMap((worker) => worker.holds()).map(({ id, token }) => ({ id, token })),
      queues: [...new Set(workers.map(({ queue }) => queue))],
    });

    if (lost.length > 0) {
      const keys = new Set(lost.map(holdKey));
      for (const worker of workers) worker.drop((job) => keys.has(holdKey(job)));
    }
    void this.#solo.runSuspectsOf(suspectQueues);
  }
}
