import { sql } from 'kysely';
import type { Clock } from '../../support/clock.js';
import { WaybillError } from '../../support/errors.js';
import { toCamelCase } from '../builder.js';
import type { SqlClient } from '../connect.js';
import type { Queries } from '../driver.js';
import { type Row, Slot, type Statement } from '../statement.js';
import { type Chore, type Rule, Transaction } from '../transaction.js';
import { postgresDialect } from './dialect.js';
import { explain } from './errors.js';
import { isLongNumber } from './query-batch.js';

const notInTransaction = '25P01';

const selectNow: Statement<unknown, { now: number }> = {
  compile: ({ builder }) =>
    sql<{ now: number }>`select floor(extract(epoch from clock_timestamp()) * 1000)::float8 as now`.compile(builder),
};

/** Runs rules inside an application's own transactions, which it neither commits nor leaves changed on failure. */
export class Borrower {
  readonly #schema: string;
  readonly #dialect;
  readonly #chores: Chore[];
  readonly #clock: Clock | undefined;
  readonly #compiled = new WeakMap<Statement, ReturnType<Statement['compile']>>();
  /** Savepoints nest, so a client's rules take turns. */
  readonly #lastTurns = new WeakMap<SqlClient, Promise<unknown>>();

  constructor(schema: string, chores: Chore[], clock: Clock | undefined) {
    this.#schema = schema;
    // A lock taken here would be held for as long as the application liked.
    this.#dialect = { ...postgresDialect(schema), tryLock: () => sql<boolean>`false` };
    this.#chores = chores;
    this.#clock = clock;
  }

  run<Result>(client: SqlClient, rule: Rule<Result>): Promise<Result> {
    const start = () => this.#runInSavepoint(client, rule);
    const turn = (this.#lastTurns.get(client) ?? Promise.resolve()).then(start, start);
    this.#lastTurns.set(client, turn);
    return turn;
  }

  async #runInSavepoint<Result>(client: SqlClient, rule: Rule<Result>): Promise<Result> {
    await client.query('savepoint waybill').catch((error) => {
      throw error?.code === notInTransaction ? noTransactionError() : explain(error);
    });
    const { queries, finished } = this.#queriesOn(client);
    try {
      const [server] = await queries.query(selectNow, {});
      const tx = new Transaction(
        { ...queries, now: Math.floor(this.#clock?.now() ?? Number(server?.now)) },
        this.#chores,
      );
      const result = await Transaction.apply(tx, rule);
      await finished();
      // Sent when the application commits, and not at all if it doesn't.
      await client.query('select pg_notify($1, topic) from unnest($2::text[]) as topic', [
        this.#schema,
        [...tx.topics],
      ]);
      await client.query('release savepoint waybill');
      return result;
    } catch (error) {
      await finished().catch(() => {});
      // If this fails the transaction is lost anyway, and its owner hears so at its next statement.
      await client.query('rollback to savepoint waybill; release savepoint waybill').catch(() => {});
      throw explain(error);
    }
  }

  /** Sends one statement at a time, and none after a failure. */
  #queriesOn(client: SqlClient): { queries: Omit<Queries, 'now'>; finished(): Promise<unknown> } {
    let last: Promise<Row[]> = Promise.resolve([]);
    const query = (statement: Statement, params: Row) => {
      if ((params.rows as Row[] | undefined)?.length === 0) return Promise.resolve([]);
      const { sql: text, parameters } = this.#compiled.getOrInsertComputed(statement, () =>
        statement.compile(this.#dialect),
      );
      const values = parameters.map((parameter) => (parameter instanceof Slot ? parameter.read(params) : parameter));
      last = last.then(() => client.query(text, values)).then(toRows);
      last.catch(() => {});
      return last;
    };
    return { queries: { query, send: query, remote: true }, finished: () => last };
  }
}

function toRows({ rows, fields = [] }: Awaited<ReturnType<SqlClient['query']>>): Row[] {
  const numeric = fields.filter(({ dataTypeID }) => isLongNumber(dataTypeID)).map(({ name }) => name);
  const read = ([name, value]: [string, unknown]) => [
    toCamelCase(name),
    value !== null && numeric.includes(name) ? Number(value) : value,
  ];
  return rows.map((row) => Object.fromEntries(Object.entries(row).map(read)));
}

function noTransactionError(): WaybillError {
  return new WaybillError(
    'INVALID_ARGUMENT',
    'tx is not inside a transaction. Pass the one client on which you ran BEGIN, and not its pool.',
  );
}
