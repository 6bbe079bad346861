import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Transaction } from '../db/transaction.js';
import { Bell } from '../support/bell.js';
import { finishesWithin, follow, onAbort, untilAborted } from '../support/signals.js';
import type { Peer } from './peer.js';

/** A loop looks again after this long, in case a notice was lost. */
const restMs = 10_000;
const lookAgainMs = 500;

interface Duty {
  /** Does some work, and says whether there may be more. */
  step(): Promise<boolean>;
  /** Notices on these start the next step. */
  topics?: string[];
  /** So does this, when it resolves. Many connections can share one look in this way. */
  until?(signal: AbortSignal): Promise<unknown>;
}

/** Does one duty for as long as a connection lasts. Its failure ends the connection. */
export class Loop {
  readonly #peer: Peer;
  readonly #duty: Duty;
  readonly #bell = new Bell();
  readonly #waiting: (() => void)[] = [];
  readonly ring = this.#bell.ring;

  constructor(peer: Peer, duty: Duty) {
    this.#peer = peer;
    this.#duty = duty;
  }

  start(): void {
    const { connection, context } = this.#peer;
    const stops = (this.#duty.topics ?? []).map((topic) => context.db.notices.listen(topic, this.ring));
    onAbort(connection.signal, () => {
      for (const stop of [...stops, this.ring]) stop();
    });
    this.#run(connection.signal).catch(connection.end);
  }

  /** Resolves once a step that began after this call has left nothing to do. */
  caughtUp(): Promise<void> {
    this.ring();
    return untilAborted(new Promise((resolve) => this.#waiting.push(resolve)), this.#peer.connection.signal);
  }

  async #run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const waiting = this.#waiting.length;
      if (await this.#duty.step()) await nextTurn();
      else {
        for (const resolve of this.#waiting.splice(0, waiting)) resolve();
        const rested = follow(signal);
        this.#duty.until?.(rested.signal).then(this.ring, () => {});
        await this.#bell.wait(restMs);
        rested.abort();
      }
    }
  }
}

/** Waits until `idle`. A busy link may never be, so it also ends once nothing is `left` from before this call. */
export async function untilClear(
  { context }: Peer,
  idle: Promise<unknown>,
  left: (tx: Transaction, at: number) => Promise<boolean>,
) {
  idle.catch(() => {});
  const at = await context.db.read((tx) => tx.now);
  while (!(await finishesWithin(lookAgainMs, idle)) && (await context.db.read((tx) => left(tx, at))));
}
