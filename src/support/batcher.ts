import { batchLength } from './limits.js';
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
  #pending: Pending<Item, Result>[] = [];

  /** `send` gives a result for each item. */
  constructor(send: (items: Item[]) => Promise<Result[]>, bytesOf: (item: Item) => number = () => 0, traits?: Traits) {
    this.#traits = traits;
    this.#send = send;
    this.#bytesOf = bytesOf;
  }

  submit(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ item, resolve, reject }) === 1) process.nextTick(this.flush);
    });
  }

  /** Sends what is waiting now, ahead of whatever the caller sends next. */
  readonly flush = (): void => {
    while (this.#pending.length > 0) {
      const length = batchLength(this.#pending, ({ item }) => this.#bytesOf(item));
      void runTogether(this.#pending.splice(0, length), this.#settle, this.#traits);
    }
  };

  readonly #settle = async (batch: Pending<Item, Result>[]): Promise<void> => {
    const results = await this.#send(batch.map(({ item }) => item));
    for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
  };
}
