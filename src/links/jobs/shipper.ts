import { recordOutcomes } from '../../queue/relay/away.js';
import { hasUnsentSince } from '../../queue/relay/backlog.js';
import { finishLoading, type Loaded, nextJobLoad } from '../../queue/relay/loading.js';
import type { ForwardedJob } from '../../queue/relay/messages.js';
import { hasJobsFor, takeJobs } from '../../queue/relay/take.js';
import { topics } from '../../queue/topics.js';
import { Loop, untilClear } from '../loop.js';
import { type Peer, writeFor } from '../peer.js';
import type { Window } from '../wire/window.js';
import { auditSent, sendCancels } from './audit.js';
import { Loaders } from './loaders.js';

/** Gives a peer the jobs of the queues that it works. Each is committed as forwarded before it is sent. */
export class Shipper {
  readonly #peer: Peer;
  readonly #window: Window;
  readonly #loop: Loop;
  readonly #loaders: Loaders;
  readonly #audited: Promise<void>;

  constructor(peer: Peer, window: Window) {
    this.#peer = peer;
    this.#window = window;
    this.#loaders = new Loaders(peer, {
      returning: false,
      next: nextJobLoad,
      deliver: (loads) => this.#deliver(loads),
    });
    const ofQueues = peer.works.flatMap((queue) => [topics.ready(queue), topics.delayedIn(queue)]);
    this.#loop = new Loop(peer, { step: () => this.#step(), topics: [topics.forPeer(peer.number), ...ofQueues] });
    this.#audited = auditSent(peer).then(() => {
      this.#loop.start();
      this.#loaders.start();
    }, peer.connection.end);
  }

  async flush(): Promise<void> {
    const { number, works } = this.#peer;
    await this.#audited;
    await untilClear(this.#peer, this.#untilIdle(), (tx, at) => hasUnsentSince(tx, number, works, at));
    await this.#window.drain();
  }

  /** A job that has been sent at last may be followed by the next of its key. */
  async #untilIdle(): Promise<void> {
    for (let before = -1; before !== this.#loaders.delivered; await this.#loaders.caughtUp()) {
      before = this.#loaders.delivered;
      await this.#loop.caughtUp();
    }
  }

  async #step(): Promise<boolean> {
    const { context, number: peer, works } = this.#peer;
    let more = false;
    for (const queue of works) {
      if (await context.db.read((tx) => hasJobsFor(tx, { peer, queue }))) more = (await this.#ship(queue)) || more;
    }
    await sendCancels(this.#peer);
    return more;
  }

  async #ship(queue: string): Promise<boolean> {
    const { more } = await this.#window.launch(async (maxBytes) => {
      const taken = await writeFor(this.#peer, async (tx) => ({
        ...(await takeJobs(tx, { peer: this.#peer.number, queue }, maxBytes)),
        now: tx.now,
      }));
      if (taken.loading > 0) this.#loaders.ring();
      return {
        more: taken.more,
        bytes: taken.bytes,
        landing: taken.jobs.length > 0 ? this.#send(queue, taken.jobs, taken.now) : undefined,
      };
    });
    return more;
  }

  async #deliver(loads: Loaded[]): Promise<void> {
    await this.#window.launch(async () => {
      const { batches, bytes, now } = await writeFor(this.#peer, async (tx) => ({
        ...(await finishLoading(tx, this.#peer.number, loads)),
        now: tx.now,
      }));
      const sent = [...batches].map(([queue, jobs]) => this.#send(queue, jobs, now));
      return { bytes, landing: sent.length > 0 ? Promise.all(sent) : undefined };
    });
  }

  /** It keeps nothing of the jobs, which would outlive the young heap while their reply is awaited. */
  #send(queue: string, jobs: ForwardedJob[], now: number): Promise<void> {
    const { connection, number, caller } = this.#peer;
    const landing = connection.call('forward', { queue, now, jobs }).then(async ({ jobs: refused }) => {
      if (refused.length > 0) await writeFor(this.#peer, (tx) => recordOutcomes(tx, [number], caller, refused));
    });
    landing.catch(connection.end);
    return landing;
  }
}
