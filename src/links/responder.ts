import type { Transaction } from '../db/transaction.js';
import { add, oldestBucketOf, subtract, totalOf } from '../state/rules/digests.js';
import { isSalt } from '../state/stamps.js';
import { WaybillError } from '../support/errors.js';
import { follow, pause } from '../support/signals.js';
import type { Channel } from './channels.js';
import { combine, decodeSums, Eras, encodeSums } from './eras.js';
import { expect } from './errors.js';
import type { DigestRequest, DigestResponse, Extent, NarrowRequest, OpenRequest, Round } from './messages.js';
import { Pass } from './pass.js';
import type { Replica } from './replica.js';
import type { Sieve } from './sieve.js';

/** How long a peer may hold one of the turns for passes. */
const maxPassMs = 120_000;
const maxRanges = 300;

/** Anti-entropy, on the side that answers. reconciler.ts is the other. */
export class Responder {
  readonly #replica: Replica;
  readonly #token: string;
  #busy = false;
  #current: { channel: Channel; pass: Pass; sieve?: Sieve; over: AbortController } | undefined;

  constructor(replica: Replica, token: string) {
    this.#token = token;
    this.#replica = replica;
  }

  async digest(request: DigestRequest): Promise<DigestResponse> {
    expect(
      Number.isSafeInteger(request.now) && request.now >= 0 && this.#replica.channels.length > 0,
      'a time and a channel',
    );
    await this.#replica.noteTime(request.now);
    await this.#replica.flush();
    return this.#replica.context.db.read((tx) => this.#compare(tx, request));
  }

  async #compare(tx: Transaction, { now, sums, handled, deep }: DigestRequest): Promise<DigestResponse> {
    const { channels, context } = this.#replica;
    const ofEach = <Result>(read: (scope: number) => Promise<Result>) =>
      Promise.all(channels.map(({ scopeId }) => read(scopeId)));
    const theirs = decodeSums(sums, 1 + Eras.recent);
    const difference = subtract(theirs.reduce(add, 0), (await ofEach((scope) => totalOf(tx, scope))).reduce(add, 0));
    if (difference === 0 || difference === handled) return { sums: new Uint8Array() };

    const eras = new Eras(now, context.bucketMs);
    const mine = await ofEach((scope) => eras.sumsOf(tx, scope));
    const [cold, ...recent] = combine(mine).map((sum, slice) => sum !== theirs[slice]);
    // An overwrite makes an old era differ too, and moving the new entry mends both.
    if (!cold || (recent.includes(true) && !deep)) return { sums: encodeSums(mine.flat()) };

    const oldest = await ofEach((scope) => oldestBucketOf(tx, scope));
    const coldFrom = Math.min(eras.warmFrom, ...oldest.map((bucket) => bucket ?? Infinity));
    const sliced = new Eras(now, context.bucketMs, coldFrom);
    return { coldFrom, sums: encodeSums((await ofEach((scope) => sliced.sumsOf(tx, scope))).flat()) };
  }

  open({ channel: index, bounds, salt }: OpenRequest): Promise<Extent> {
    const { channels, context, connection } = this.#replica;
    const channel = channels[index];
    const rising = bounds.every((bound, at) => Number.isSafeInteger(bound) && bound > (bounds[at - 1] ?? -1));
    expect(channel !== undefined && isSalt(salt) && !this.#busy, 'one pass at a time, over a channel');
    expect(rising && bounds.length % 2 === 0 && bounds.length <= 2 * maxRanges, 'ranges in order');
    const ranges = bounds.flatMap((start, at) => (at % 2 ? [] : { start, end: bounds[at + 1] as number }));

    this.#busy = true;
    return new Promise((resolve, reject) => {
      const holdTurn = async () => {
        const pass = await Pass.load(context.db, channel, ranges, salt, connection.signal);
        const over = follow(connection.signal);
        this.#current = { channel, pass, over };
        resolve({ ...pass.extent });
        await pause(maxPassMs, over.signal);
        if (!over.signal.aborted) connection.end(new WaybillError('TIMEOUT', 'A pass of anti-entropy took too long.'));
      };
      context.takeTurn(this.#token, holdTurn).catch(reject);
    });
  }

  narrow({ extent, round }: NarrowRequest): Round {
    const current = this.#current;
    expect(current !== undefined && round !== undefined, 'a round of an open pass');
    current.sieve ??= extent && current.pass.meet(extent);
    expect(current.sieve !== undefined, 'an extent in the first round');
    return current.sieve.answer(round);
  }

  async settle(request: NarrowRequest): Promise<{ count: number }> {
    const [channel, runs] = this.#close(request);
    const count = await this.#replica.give(channel, runs);
    // A write that replaced one of them meanwhile is on its way as a change.
    await this.#replica.flush();
    this.#busy = false;
    return { count };
  }

  /** Sending may take long, and needs neither the pass's memory nor its turn. */
  #close(request: NarrowRequest) {
    this.narrow(request);
    const { channel, pass, over } = this.#current as { channel: Channel; pass: Pass; over: AbortController };
    this.#current = undefined;
    over.abort();
    return [channel, pass.lacking()] as const;
  }
}
