import { runTogether } from '../support/together.js';
import type { Rule } from './transaction.js';

type Transact = <Result>(rule: Rule<Result>) => Promise<Result>;

interface Read {
  rule: Rule<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A larger crowd gains more from another connection. */
const readsPerSnapshot = 32;

/** Runs the reads of one turn of the event loop side by side in one transaction, where they share its round trips. */
export class SharedReads {
  readonly #transact: Transact;
  readonly #waiting: Read[] = [];

  constructor(transact: Transact) {
    this.#transact = transact;
  }

  submit<Result>(rule: Rule<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ rule, resolve, reject }) === 1) setImmediate(this.#runWaiting);
    });
  }

  readonly #runWaiting = (): void => {
    while (this.#waiting.length > 0) void runTogether(this.#waiting.splice(0, readsPerSnapshot), this.#run);
  };

  readonly #run = async (reads: Read[]): Promise<void> => {
    if (reads.length === 1) return this.#runAlone(reads[0] as Read);
    const outcomes = await this.#transact((tx) => Promise.allSettled(reads.map(async ({ rule }) => rule(tx))));
    for (const [index, outcome] of outcomes.entries()) {
      const read = reads[index] as Read;
      if (outcome.status === 'fulfilled') read.resolve(outcome.value);
      // It may have failed for another's statement.
      else void this.#runAlone(read);
    }
  };

  #runAlone({ rule, resolve, reject }: Read): Promise<void> {
    return this.#transact(rule).then(resolve, reject);
  }
}
