import type { StampRange } from '../state/rules/by-stamp.js';
import { add, subtract } from '../state/rules/digests.js';
import { mintSalt } from '../state/stamps.js';
import type { Channel } from './channels.js';
import { combine, decodeSums, Eras, encodeSums } from './eras.js';
import { expect } from './errors.js';
import type { NarrowRequest } from './messages.js';
import { Pass } from './pass.js';
import type { Replica } from './replica.js';
import { asksMore } from './sieve.js';

/** The recent eras, the cold one, and a look at whether that was all. */
const maxAttempts = 3;

/** Anti-entropy, on the side that leads it. responder.ts is the other. */
export class Reconciler {
  readonly #replica: Replica;
  /** Keys that may go only one way can differ for good. This is by how much the digests then differ. */
  #handled = 0;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  /** Moves all that either side lacked when it was called. Gives the number of this node's last change before that. */
  async run(): Promise<number> {
    const replica = this.#replica;
    const seq = await replica.flush();
    for (let attempt = 0; attempt < maxAttempts && replica.channels.length > 0; attempt++) {
      const found = await this.#compare(attempt > 0);
      if (!found) break;
      let applied = 0;
      for (const [index, ranges] of found.ranges.entries()) applied += await this.#mend(index, ranges);
      await replica.flush();
      if (applied > 0 || !found.whole) continue;
      this.#handled = found.difference;
      break;
    }
    return seq;
  }

  /** Each channel's ranges that differ. Unless they are the `whole` of it, the cold era has been left for later. */
  async #compare(deep: boolean) {
    const { context, connection, channels } = this.#replica;
    const sumsOf = (eras: (now: number) => Eras) =>
      context.db.read(async (tx) => {
        const sliced = eras(tx.now);
        return {
          now: tx.now,
          sliced,
          sums: await Promise.all(channels.map(({ scopeId }) => sliced.sumsOf(tx, scopeId))),
        };
      });

    const digest = await sumsOf((now) => new Eras(now, context.bucketMs));
    const { now } = digest;
    const reply = await connection.call('digest', {
      now,
      sums: encodeSums(combine(digest.sums)),
      handled: this.#handled,
      deep,
    });
    if (reply.sums.length === 0) return undefined;

    const { coldFrom } = reply;
    expect(coldFrom === undefined || (Number.isSafeInteger(coldFrom) && coldFrom >= 0), 'a bucket');
    const { sliced, sums } = await sumsOf(() => new Eras(now, context.bucketMs, coldFrom));
    const slices = (sums[0] as number[]).length;
    const theirs = decodeSums(reply.sums, slices * channels.length);
    const differing = sums.map((mine, channel) => mine.map((sum, slice) => sum !== theirs[channel * slices + slice]));
    const whole = coldFrom !== undefined || differing.every(([cold]) => !cold);
    return {
      whole,
      ranges: differing.map(([cold = false, ...rest]) => sliced.rangesOf([cold && whole, ...rest])),
      difference: subtract(sums.flat().reduce(add, 0), theirs.reduce(add, 0)),
    };
  }

  /** Finds and moves the entries that differ in some ranges. Gives how many were news to their receiver. */
  async #mend(index: number, all: StampRange[]): Promise<number> {
    const { context, connection, channels } = this.#replica;
    const channel = channels[index] as Channel;
    let applied = 0;
    for (let ranges = all; ranges[0];) {
      const salt = mintSalt();
      const [theirs, pass] = await Promise.all([
        connection.call('open', { channel: index, bounds: ranges.flatMap(({ start, end }) => [start, end]), salt }),
        Pass.load(context.db, channel, ranges, salt, connection.signal),
      ]);
      expect(Number.isSafeInteger(theirs.until) && theirs.until > ranges[0].start, 'a pass that gets somewhere');

      const sieve = pass.meet(theirs);
      let round = sieve.begin();
      let request: NarrowRequest = { extent: pass.extent, round };
      while (asksMore(round)) {
        round = sieve.answer(await connection.call('narrow', request));
        request = { round };
      }
      const [taken, given] = await Promise.all([
        connection.call('settle', request),
        this.#replica.give(channel, pass.lacking()),
      ]);
      applied += taken.count + given;

      const { until } = pass.extent;
      ranges = ranges
        .filter(({ end }) => end > until)
        .map(({ start, end }) => ({ start: Math.max(start, until), end }));
    }
    return applied;
  }
}
