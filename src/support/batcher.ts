import { gatherTick } from './gather.js';
import { inBatches } from './limits.js';
import { runTogether, type Traits } from './together.js';

interface Pending<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Sends the items of one tick as one call. If that call is refused, the item at fault fails alone. */
export class Batcher<Item, Result> {
  readonly #send: (items: Item[]) => Promise<Result[]>;
  readonly #bytesOf: (item: Item) => number;
  readonly #traits: Traits | undefined;
  readonly #pending = gatherTick<Pending<Item, Result>>((all) => {
    for (const batch of inBatches(all, ({ item }) => this.#bytesOf(item)))
      void runTogether(batch, this.#settle, this.#traits);
  });
  /** Sends what is waiting now, ahead of whatever the caller sends next. */
  readonly flush = this.#pending.flush;

  /** `send` gives a result for each item. */
  constructor(send: (items: Item[]) => Promise<Result[]>, bytesOf: (item: Item) => number = () => 0, traits?: Traits) {
    this.#traits = traits;
    this.#send = send;
    this.#bytesOf = bytesOf;
  }

  submit(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => this.#pending.add({ item, resolve, reject }));
  }

  readonly #settle = async (batch: Pending<Item, Result>[]): Promise<void> => {
    const results = await this.#send(batch.map(({ item }) => item));
    for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
  };
}
