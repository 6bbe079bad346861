import { batchLimits } from '../support/limits.js';
import { runTogether } from '../support/together.js';
import type { Rule, Transaction } from './transaction.js';

/** A rule that serves many calls at once. It gives one result for each input, or none at all. */
export type MergedRule<Input, Result> = (tx: Transaction, inputs: Input[]) => Promise<Result[] | undefined>;

type AnyRule = MergedRule<unknown, unknown>;

interface Write {
  rule: AnyRule;
  input: unknown;
  lengthy: boolean;
  result?: unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * Puts all the writes that are waiting into one transaction, and so into one sync. No timer is
 * involved: a group is whatever arrived in this turn of the event loop, or during the last commit.
 */
export class GroupCommit {
  readonly #transact: (rule: Rule<void>) => Promise<void>;
  #freeLanes: number;
  #waiting: Write[] = [];
  #scheduled = false;
  /** A rule runs in one lane at a time, so its inputs commit in the order they came. */
  readonly #running = new Set<AnyRule>();

  constructor(lanes: number, transact: (rule: Rule<void>) => Promise<void>) {
    this.#freeLanes = lanes;
    this.#transact = transact;
  }

  /** Two writes that are each `lengthy` take a lane each, if there is one to spare. */
  submit<Input, Result>(rule: MergedRule<Input, Result>, input: Input, lengthy = false): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ rule: rule as AnyRule, input, lengthy, resolve, reject });
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#scheduled || this.#freeLanes === 0 || this.#waiting.length === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      const group = this.#takeGroup();
      if (group.length === 0) return;
      void this.#runLane(group);
      this.#schedule();
    });
  }

  #takeGroup(): Write[] {
    const group: Write[] = [];
    const rest: Write[] = [];
    let lengthyRoom = this.#freeLanes > 1 ? 1 : Infinity;
    for (const write of this.#waiting) {
      const fits = group.length < batchLimits.items && !this.#running.has(write.rule);
      (fits && (!write.lengthy || lengthyRoom-- > 0) ? group : rest).push(write);
    }
    this.#waiting = rest;
    return group;
  }

  async #runLane(group: Write[]): Promise<void> {
    this.#freeLanes--;
    for (const { rule } of group) this.#running.add(rule);
    await runTogether(group, (writes) => this.#commit(writes));
    for (const { rule } of group) this.#running.delete(rule);
    this.#freeLanes++;
    this.#schedule();
  }

  async #commit(writes: Write[]): Promise<void> {
    await this.#transact(async (tx) => {
      for (const [rule, merged] of Map.groupBy(writes, (write) => write.rule)) {
        const inputs = merged.map(({ input }) => input);
        const results = await rule(tx, inputs);
        for (const [index, write] of merged.entries()) write.result = results?.[index];
      }
    });
    for (const { resolve, result } of writes) resolve(result);
  }
}
