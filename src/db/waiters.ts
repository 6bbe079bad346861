import { abortError, hasCode } from '../support/errors.js';
import { retryDelayMs } from '../support/retry-delay.js';
import { onAbort, pause } from '../support/signals.js';
import type { Database } from './database.js';
import type { Transaction } from './transaction.js';

/** Gives those of `keys` whose wait is over. */
export type Probe = (tx: Transaction, keys: string[]) => Promise<Iterable<string>>;

interface Waiter {
  key: string;
  resolve(): void;
  reject(error: unknown): void;
}

/** Resting this long for each key probed keeps a crowd of waiters from taking the engine's time. */
const restPerKeyMs = 0.02;

/**
 * Calls that wait for something to become true in the database. One probe serves them all. It runs
 * when a wait begins and after each notice of its topic, and it outlasts an outage.
 */
export class Waiters {
  readonly #db: Database;
  readonly #probe: Probe;
  readonly #topics = new Map<string, { waiters: Set<Waiter>; unlisten(): void }>();
  /** Sets of waiters to look at in the next probe. */
  readonly #due = new Set<Iterable<Waiter>>();
  #probing = false;

  constructor(db: Database, probe: Probe) {
    this.#db = db;
    this.#probe = probe;
    onAbort(db.closing, (closing) => {
      for (const { waiters } of this.#topics.values()) for (const { reject } of waiters) reject(closing.reason);
    });
  }

  async wait(topic: string, key: string, signal: AbortSignal): Promise<void> {
    this.#db.closing.throwIfAborted();
    const { waiters, unlisten } = this.#topics.getOrInsertComputed(topic, () => this.#listen(topic));
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const waiter = { key, resolve, reject };
    const unfollow = onAbort(signal, () => reject(abortError(signal)));
    waiters.add(waiter);
    this.#look([waiter]);
    try {
      await promise;
    } finally {
      unfollow();
      waiters.delete(waiter);
      if (waiters.size === 0) {
        unlisten();
        this.#topics.delete(topic);
      }
    }
  }

  /** Ends the longest wait on `topic` without a probe. False if there is none. */
  releaseFirst(topic: string): boolean {
    const first = this.#topics.get(topic)?.waiters.values().next().value;
    first?.resolve();
    return first !== undefined;
  }

  #listen(topic: string) {
    const waiters = new Set<Waiter>();
    return { waiters, unlisten: this.#db.notices.listen(topic, () => this.#look(waiters)) };
  }

  #look(waiters: Iterable<Waiter>): void {
    this.#due.add(waiters);
    if (this.#probing) return;
    this.#probing = true;
    queueMicrotask(() => this.#probeWhileDue());
  }

  async #probeWhileDue(): Promise<void> {
    let failures = 0;
    while (this.#due.size > 0) {
      const waiters = [...this.#due].flatMap((due) => [...due]);
      this.#due.clear();
      const restMs = (await this.#settle(waiters)) ? waiters.length * restPerKeyMs : retryDelayMs(failures++);
      if (restMs >= 1) await pause(restMs, this.#db.closing);
    }
    this.#probing = false;
  }

  /** False if the database could not be reached, and the same waiters are due again. */
  async #settle(waiters: Waiter[]): Promise<boolean> {
    if (waiters.length === 0) return true;
    try {
      const keys = [...new Set(waiters.map(({ key }) => key))];
      const over = new Set(await this.#db.read((tx) => this.#probe(tx, keys)));
      for (const waiter of waiters) if (over.has(waiter.key)) waiter.resolve();
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE', 'DATABASE_LOCKED')) {
        for (const topic of this.#topics.values()) this.#due.add(topic.waiters);
        return false;
      }
      for (const { reject } of waiters) reject(error);
    }
    return true;
  }
}
