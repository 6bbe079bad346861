import type { Session } from './driver.js';
import type { Row, Statement } from './statement.js';

/**
 * What a rule runs in. A rule may be run again if its transaction fails, so it must have no effect
 * but through this, and must await nothing else.
 */
export class Transaction {
  /** Every stored time comes from here. */
  readonly now: number;
  readonly topics = new Set<string>();
  #session: Session | undefined;

  constructor(session: Session) {
    this.now = session.now;
    this.#session = session;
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

  /** Runs `rule`, then shuts out any part of it that is still going: the connection moves on. */
  static async apply<Result>(tx: Transaction, rule: Rule<Result>): Promise<Result> {
    try {
      return await rule(tx);
    } finally {
      tx.#session = undefined;
    }
  }

  #open(): Session {
    if (!this.#session) throw new Error('A rule used its transaction after it had ended');
    return this.#session;
  }
}

export type Rule<Result> = (tx: Transaction) => Result | Promise<Result>;
