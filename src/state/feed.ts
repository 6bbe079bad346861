import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../db/database.js';
import { Bell } from '../support/bell.js';
import { batchLimits } from '../support/limits.js';
import { onAbort } from '../support/signals.js';
import { Waitlist } from '../support/waitlist.js';
import { readNode } from './rules/node.js';
import { type Changes, readChanges, weightOfEntry } from './rules/read.js';
import { topics } from './tables.js';

/** It reads on for this long after its last reader has left, who will mostly be back. */
const lingerMs = 5000;

/**
 * Reads each change once for all of an engine's watchers and links, and keeps the last few. A reader that
 * is further behind gets each key's latest change from the database.
 */
export class Feed {
  readonly #db: Database;
  readonly #waiters = new Waitlist();
  /** They join end to end, and the last is as far as it has read. */
  #recent: (Changes & { weight: number })[] = [];
  #weight = 0;
  #running = false;
  #askedAt = 0;

  constructor(db: Database) {
    this.#db = db;
  }

  /** The next changes after `cursor`, once there are any. Its `node` is no newer than any of them. */
  async after(cursor: number, signal: AbortSignal): Promise<Changes> {
    for (;;) {
      this.#askedAt = performance.now();
      if (!this.#running) void this.#run();
      const start = this.#recent.findLastIndex(({ from }) => from <= cursor);
      if (this.#recent.length > 0 && start < 0) return this.#db.read((tx) => readChanges(tx, cursor));
      if (cursor < (this.#recent.at(-1)?.to ?? 0)) return this.#join(start, cursor);
      await this.#waiters.wait(signal);
    }
  }

  #join(start: number, cursor: number): Changes {
    const pages = this.#recent.slice(start);
    const entries = pages.flatMap((page) => page.entries).filter(({ seq }) => seq > cursor);
    return { from: cursor, to: (pages.at(-1) as Changes).to, entries, node: (pages[0] as Changes).node };
  }

  async #run(): Promise<void> {
    const db = this.#db;
    const bell = new Bell();
    const stops = [db.notices.listen(topics.changed, bell.ring), onAbort(db.closing, bell.ring)];
    this.#running = true;
    try {
      const node = await db.read(readNode);
      let head = node.seq;
      this.#keep({ from: head, to: head, entries: [], node });
      while (this.#waiters.size > 0 || performance.now() - this.#askedAt < lingerMs) {
        const changes = await db.read((tx) => readChanges(tx, head));
        if (changes.to > head) this.#keep(changes);
        head = changes.to;
        if (head === changes.node.seq) await bell.wait(lingerMs);
        else await nextTurn();
      }
    } catch (error) {
      this.#waiters.reject(error);
    }
    for (const stop of stops) stop();
    [this.#running, this.#recent, this.#weight] = [false, [], 0];
  }

  #keep(changes: Changes): void {
    // Each entry counts as enough that a batch's bytes hold no more than a batch's items.
    const least = batchLimits.bytes / batchLimits.items;
    const weight = changes.entries.reduce((sum, entry) => sum + Math.max(least, weightOfEntry(entry)), 0) || least;
    this.#recent.push({ ...changes, weight });
    this.#weight += weight;
    while (this.#weight > batchLimits.bytes && this.#recent.length > 1)
      this.#weight -= this.#recent.shift()?.weight ?? 0;
    this.#waiters.resolve();
  }
}
