import { setTimeout as sleep } from 'node:timers/promises';
import type BetterSqlite3 from 'better-sqlite3';
import { systemClock } from '../../support/clock.js';
import type { SqliteTarget, Surroundings } from '../connect.js';
import type { Access, Driver, RemoteNotice, Session } from '../driver.js';
import type { Row, Statement } from '../statement.js';
import { Checkpointer } from './checkpointer.js';
import { sqliteDialect } from './dialect.js';
import { Doorbell } from './doorbell.js';
import { explain, isBusy } from './errors.js';
import { openFile } from './file.js';
import { Headroom } from './headroom.js';
import { Prepared } from './prepared.js';

const inMemory = ':memory:';

/** One connection, which transactions take in turn, so a read never sees an open write. */
export class SqliteDriver implements Driver {
  readonly dialect = sqliteDialect();
  readonly lanes = 1;
  readonly #connection: BetterSqlite3.Database;
  readonly #file: string;
  readonly #surroundings: Surroundings;
  readonly #checkpointer: Checkpointer | undefined;
  readonly #headroom: Headroom;
  readonly #prepared = new WeakMap<Statement, Prepared>();
  readonly #control: Record<'read' | 'write' | 'commit' | 'rollback', BetterSqlite3.Statement>;
  #lastTurn: Promise<void> = Promise.resolve();
  #abandoned = false;
  #doorbell: Doorbell | undefined;

  static async open(target: SqliteTarget, surroundings: Surroundings): Promise<SqliteDriver> {
    const connection = await whileBusy(
      target.file ?? inMemory,
      () => surroundings.busyTimeoutMs,
      () => openFile(target),
    );
    return new SqliteDriver(connection, target, surroundings);
  }

  private constructor(connection: BetterSqlite3.Database, target: SqliteTarget, surroundings: Surroundings) {
    this.#connection = connection;
    this.#file = target.file ?? inMemory;
    this.#surroundings = surroundings;
    this.#checkpointer = target.threads && target.file ? new Checkpointer(target.file, surroundings.report) : undefined;
    this.#headroom = new Headroom(connection);
    this.#control = {
      // Reading takes the snapshot, which is the one step of a read that can meet a lock.
      read: connection.prepare('pragma schema_version'),
      write: connection.prepare('begin immediate'),
      commit: connection.prepare('commit'),
      rollback: connection.prepare('rollback'),
    };
  }

  begin(access: Access): Promise<Session> {
    const patienceMs = () => (this.#abandoned ? 0 : this.#surroundings.busyTimeoutMs);
    return whileBusy(this.#file, patienceMs, async () => {
      const endTurn = await this.#takeTurn();
      try {
        if (access === 'read') this.#connection.exec('begin');
        else this.#headroom.keep();
        this.#control[access === 'read' ? 'read' : 'write'].run();
      } catch (error) {
        endTurn();
        throw error;
      }
      return this.#session(access, endTurn);
    });
  }

  lostRace(): boolean {
    return false;
  }

  subscribe(hear: RemoteNotice): void {
    if (this.#file === inMemory) return;
    // This number changes with every commit by another connection, and with none of our own.
    const dataVersion = this.#connection.prepare('pragma data_version').pluck();
    let seen: unknown;
    this.#doorbell = new Doorbell(`${this.#file}-wake`, () => {
      const before = seen;
      try {
        seen = dataVersion.get();
      } catch {
        // The next transaction meets the same trouble, and reports it.
      }
      if (seen !== before) hear(undefined);
    });
  }

  publish(): void {
    this.#doorbell?.ring();
  }

  abandon(): void {
    this.#abandoned = true;
  }

  async close(): Promise<void> {
    this.#doorbell?.close();
    await this.#checkpointer?.close();
    this.#connection.close();
  }

  /** Waits for the connection. The function returned hands it on, with no transaction left open. */
  #takeTurn(): Promise<() => void> {
    const before = this.#lastTurn;
    const { promise, resolve: handOn } = Promise.withResolvers<void>();
    this.#lastTurn = promise;
    return before.then(() => () => {
      handOn();
      if (this.#connection.inTransaction) this.#control.rollback.run();
    });
  }

  #session(access: Access, endTurn: () => void): Session {
    // SQLite rolls back by itself on some errors, after which a statement would commit alone.
    let failure: unknown;
    const attempt = <T>(step: () => T): T | undefined => {
      try {
        return failure ? undefined : step();
      } catch (error) {
        failure = explain(error, this.#file);
        return undefined;
      }
    };
    const execute = (statement: Statement, params: Row) => attempt(() => this.#prepare(statement).run(params));

    return {
      now: Math.floor((this.#surroundings.clock ?? systemClock).now()),
      remote: false,
      query: async (statement, params) => execute(statement, params) ?? Promise.reject(failure),
      send: execute,
      commit: async () => {
        attempt(() => this.#control.commit.run());
        endTurn();
        if (failure) throw failure;
        if (access !== 'read') this.#checkpointer?.committed();
      },
      rollback: async () => endTurn(),
    };
  }

  #prepare(statement: Statement): Prepared {
    return this.#prepared.getOrInsertComputed(
      statement,
      () => new Prepared(this.#connection, statement.compile(this.dialect)),
    );
  }
}

/** Repeats `step` while another process holds a lock. SQLite's own wait would block the thread. */
async function whileBusy<T>(file: string, patienceMs: () => number, step: () => T | Promise<T>): Promise<T> {
  // Pauses are counted, not timed, so that time spent suspended doesn't use up the wait.
  for (let waitedMs = 0; ;) {
    try {
      return await step();
    } catch (error) {
      if (!isBusy(error) || waitedMs >= patienceMs()) throw explain(error, file);
    }
    const pauseMs = waitedMs < 500 ? 1 : 5;
    await sleep(pauseMs);
    waitedMs += pauseMs;
  }
}
