import { owesSince } from '../../queue/relay/backlog.js';
import { isStale, type Loaded } from '../../queue/relay/loading.js';
import type { ReturnedJob } from '../../queue/relay/messages.js';
import {
  acknowledge,
  type Cursor,
  nextOutcomeLoad,
  nextOutcomes,
  outcomesOf,
  setAside,
} from '../../queue/relay/owed.js';
import { topics } from '../../queue/topics.js';
import { Loop, untilClear } from '../loop.js';
import { type Peer, writeFor } from '../peer.js';
import type { Window } from '../wire/window.js';
import { auditReceived } from './audit.js';
import { Loaders } from './loaders.js';
import { asDead } from './refusals.js';

/** Sends a peer the outcomes of the jobs that it gave this node, until it has acknowledged them. */
export class Returner {
  readonly #peer: Peer;
  readonly #window: Window;
  readonly #loop: Loop;
  readonly #loaders: Loaders;
  readonly #audited: Promise<void>;

  constructor(peer: Peer, window: Window) {
    this.#peer = peer;
    this.#window = window;
    this.#loaders = new Loaders(peer, {
      returning: true,
      next: nextOutcomeLoad,
      deliver: (loads) => this.#deliver(loads),
    });
    const until = (signal: AbortSignal) =>
      Promise.race(peer.adds.map((queue) => peer.context.owing.wait(topics.ended(queue), String(peer.number), signal)));
    this.#loop = new Loop(peer, { step: () => this.#step(), until });
    this.#audited = auditReceived(peer).catch(peer.connection.end);
    this.#loop.start();
    this.#loaders.start();
  }

  async flush(): Promise<void> {
    await this.#audited;
    const idle = this.#loop.caughtUp().then(() => this.#loaders.caughtUp());
    await untilClear(this.#peer, idle, (tx, at) => owesSince(tx, this.#peer.number, at));
  }

  /** The cursor passes what is under way. It starts afresh each time, since jobs don't commit in its order. */
  async #step(): Promise<boolean> {
    const { context, number, connection } = this.#peer;
    const acknowledged = new Set<Promise<unknown>>();
    let after: Cursor | undefined;
    do {
      const { cursor, filed, landing } = await this.#window.launch(async (maxBytes) => {
        const next = await context.db.read((tx) => nextOutcomes(tx, number, after, maxBytes));
        return { ...next, landing: next.plain.length > 0 ? this.#send(next.plain) : undefined };
      });
      if (landing) acknowledged.add(landing);
      landing?.then(() => acknowledged.delete(landing), connection.end);
      if (filed.length > 0) {
        await writeFor(this.#peer, (tx) => setAside(tx, number, filed));
        this.#loaders.ring();
      }
      after = cursor;
    } while (after);
    await Promise.all(acknowledged);
    return false;
  }

  async #deliver(loads: Loaded[]): Promise<void> {
    const { context, number } = this.#peer;
    const byJob = new Map(loads.filter(({ error }) => !isStale(error)).map((load) => [load.cargo.job, load]));
    const { landing } = await this.#window.launch(async () => {
      const { outcomes, bytes, now } = await context.db.read(async (tx) => ({
        ...(await outcomesOf(tx, number, [...byJob.keys()])),
        now: tx.now,
      }));
      // Done without its files would be a wrong result.
      const jobs = outcomes.map((outcome) => {
        const error = byJob.get(outcome.id)?.error;
        return error ? asDead(outcome, error, now) : outcome;
      });
      return { bytes, landing: this.#send(jobs) };
    });
    await landing;
  }

  async #send(jobs: ReturnedJob[]): Promise<void> {
    await this.#peer.connection.call('return', { jobs });
    await writeFor(this.#peer, (tx) => acknowledge(tx, this.#peer.number, jobs));
  }
}
