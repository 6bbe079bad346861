import type { Queries } from './driver.js';
import type { Row, Statement } from './statement.js';

/** Names a kind of item that rules leave for a chore to deal with. */
export class Backlog<Item> {
  /** Carries the type only. */
  declare readonly item: Item;
}

/** Deals with a backlog before its transaction commits. What it adds to a backlog makes another `round`. */
export interface Chore<Item = unknown> {
  backlog: Backlog<Item>;
  run(tx: Transaction, items: Item[], round: number): Promise<void>;
}

/**
 * What a rule runs in. A rule may be run again if its transaction fails, so it must have no effect
 * but through this, and must await nothing else.
 */
export class Transaction {
  /** Every stored time comes from here. */
  readonly now: number;
  /** Whether waiting for a reply costs a round trip. */
  readonly remote: boolean;
  readonly topics = new Set<string>();
  readonly #chores: readonly Chore[];
  readonly #backlogs = new Map<Backlog<unknown>, unknown[]>();
  #queries: Queries | undefined;

  constructor(queries: Queries, chores: readonly Chore[]) {
    this.now = queries.now;
    this.remote = queries.remote;
    this.#queries = queries;
    this.#chores = chores;
  }

  all<Values, Result>(statement: Statement<Values, Result>, values: Values): Promise<Result[]> {
    return this.#open().query(statement, values as Row) as Promise<Result[]>;
  }

  async first<Values, Result>(statement: Statement<Values, Result>, values: Values): Promise<Result | undefined> {
    return (await this.all(statement, values))[0];
  }

  /** Writes without waiting for a reply. Later statements see the write, and its failure fails the commit. */
  run<Values>(statement: Statement<Values>, values: Values): void {
    this.#open().send(statement, values as Row);
  }

  /** Wakes whoever listens to `topic`, in any process, once this transaction has committed. */
  notify(topic: string): void {
    this.topics.add(topic);
  }

  /** Leaves `item` for its chore, which then runs once for all the rules that share this transaction. */
  defer<Item>(backlog: Backlog<Item>, item: Item): void {
    this.#backlogs.getOrInsertComputed(backlog, () => []).push(item);
  }

  /** Does the chores now, for a rule that must see their effect. */
  async catchUp(): Promise<void> {
    for (let round = 0; this.#backlogs.size > 0; round++) {
      const backlogs = new Map(this.#backlogs);
      this.#backlogs.clear();
      for (const { backlog, run } of this.#chores) {
        const items = backlogs.get(backlog);
        if (items) await run(this, items, round);
      }
    }
  }

  /** Runs `rule` and its chores, then shuts out any part of it that is still going: the connection moves on. */
  static async apply<Result>(tx: Transaction, rule: Rule<Result>): Promise<Result> {
    try {
      const result = await rule(tx);
      await tx.catchUp();
      return result;
    } finally {
      tx.#queries = undefined;
    }
  }

  #open(): Queries {
    if (!this.#queries) throw new Error('A rule used its transaction after it had ended');
    return this.#queries;
  }
}

export type Rule<Result> = (tx: Transaction) => Result | Promise<Result>;
