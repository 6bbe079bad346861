import { closedError } from '../support/errors.js';
import { Gate } from '../support/gate.js';
import type { Dialect } from './dialect.js';
import type { Access, Driver } from './driver.js';
import { GroupCommit, type MergedRule } from './group-commit.js';
import { Notices } from './notices.js';
import { Publisher } from './publisher.js';
import { SharedReads } from './shared-reads.js';
import { type Chore, type Rule, Transaction } from './transaction.js';

/** The application's own calls have finished by now, so only upkeep and heartbeats are given up. */
const closePatienceMs = 500;

/** Whatever can run rules. */
export type Transactor = Pick<Database, 'dialect' | 'read' | 'write'>;

/** SQLite or PostgreSQL, as the parts see it. No write resolves before its commit is synced. */
export class Database {
  readonly dialect: Dialect;
  readonly notices = new Notices();
  /** What every transaction sees to before it commits. */
  readonly chores: Chore[] = [];
  readonly #driver: Driver;
  readonly #commits: GroupCommit;
  readonly #reads = new SharedReads((rule) => this.#transact('read', rule));
  readonly #publisher: Publisher;
  readonly #gate = new Gate();
  readonly #closing = new AbortController();

  constructor(driver: Driver) {
    this.dialect = driver.dialect;
    this.#driver = driver;
    this.#commits = new GroupCommit(driver.lanes, (rule) => this.#transact('write', rule));
    this.#publisher = new Publisher((topics) => driver.publish(topics));
    driver.subscribe((topic) => this.notices.wake(topic));
  }

  /** Aborts when `close` is called, which ends every wait. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Runs `rule` on one snapshot of committed data, which other reads may share. */
  read<Result>(rule: Rule<Result>): Promise<Result> {
    return this.#gate.pass(() => this.#reads.submit(rule));
  }

  /** Runs `rule` in the next shared commit. If it throws, it alone fails, and has written nothing. */
  write<Result>(rule: Rule<Result>): Promise<Result> {
    return this.writeMerged(async (tx) => [await rule(tx)], undefined);
  }

  /** Like `write`, for a rule that takes far longer than a commit, and so had better run beside another than before it. */
  writeLengthy<Result>(rule: Rule<Result>): Promise<Result> {
    return this.#gate.pass(() => this.#commits.submit(async (tx) => [await rule(tx)], undefined, true));
  }

  /** Like `write`, but `rule` runs once for all the inputs that share the commit. */
  writeMerged<Input, Result>(rule: MergedRule<Input, Result>, input: Input): Promise<Result> {
    return this.#gate.pass(() => this.#commits.submit(rule, input));
  }

  /** Commits `rule` by itself, so that no other write's wait for a row can delay it. */
  writeUrgent<Result>(rule: Rule<Result>): Promise<Result> {
    return this.#gate.pass(() => this.#transact('urgent', rule));
  }

  /** Refuses new calls, and finishes those already made, unless the database keeps them waiting. */
  async close(): Promise<void> {
    this.#closing.abort(closedError());
    const impatience = setTimeout(() => this.#driver.abandon(), closePatienceMs);
    await this.#gate.close();
    this.#publisher.close();
    await this.#driver.close();
    clearTimeout(impatience);
  }

  async #transact<Result>(access: Access, rule: Rule<Result>): Promise<Result> {
    const startedAt = performance.now();
    for (let racesLost = 0; ; racesLost++) {
      try {
        return await this.#attempt(access, rule, racesLost);
      } catch (error) {
        if (!this.#driver.lostRace(error, performance.now() - startedAt)) throw error;
      }
    }
  }

  async #attempt<Result>(access: Access, rule: Rule<Result>, racesLost: number): Promise<Result> {
    const session = await this.#driver.begin(access, racesLost);
    const tx = new Transaction(session, this.chores);
    let result: Result;
    try {
      result = await Transaction.apply(tx, rule);
    } catch (error) {
      await session.rollback();
      throw error;
    }
    await session.commit();

    for (const topic of tx.topics) this.notices.wake(topic);
    this.#publisher.publish(tx.topics);
    return result;
  }
}
