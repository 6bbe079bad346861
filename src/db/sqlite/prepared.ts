import type BetterSqlite3 from 'better-sqlite3';
import type { CompiledQuery } from 'kysely';
import { type Row, Slot } from '../statement.js';
import { RowsSlot, rowsMarker } from './dialect.js';
import { type Execute, prepareReader } from './rows.js';

/** Bulk rows go in runs of these lengths: long runs halve the cost of a row, and few keep preparing cheap. */
const runLengths = [64, 16, 4, 1];

/** One compiled query, ready to run on one connection. */
export class Prepared {
  readonly #connection: BetterSqlite3.Database;
  readonly #query: CompiledQuery;
  readonly #rowsSlot: RowsSlot | undefined;
  readonly #byRunLength = new Map<number, Execute>();

  constructor(connection: BetterSqlite3.Database, query: CompiledQuery) {
    this.#connection = connection;
    this.#query = query;
    this.#rowsSlot = query.parameters.find((parameter) => parameter instanceof RowsSlot);
  }

  run(params: Row): Row[] {
    if (!this.#rowsSlot) return this.#runWith(params, []);
    const rows = params.rows as Row[];
    const results: Row[] = [];
    let start = 0;
    for (const length of runLengths) {
      for (; start + length <= rows.length; start += length) {
        for (const result of this.#runWith(params, rows.slice(start, start + length))) results.push(result);
      }
    }
    return results;
  }

  #runWith(params: Row, rows: Row[]): Row[] {
    const values: unknown[] = [];
    for (const parameter of this.#query.parameters) {
      if (parameter instanceof RowsSlot) {
        for (const row of rows) for (const column of parameter.columns) values.push(row[column]);
      } else {
        const value = parameter instanceof Slot ? parameter.read(params) : parameter;
        values.push(Array.isArray(value) ? JSON.stringify(value) : value);
      }
    }
    return this.#byRunLength.getOrInsertComputed(rows.length, () => this.#prepare(rows.length))(values);
  }

  #prepare(runLength: number): Execute {
    const tuple = `(${this.#rowsSlot?.columns.map(() => '?')})`;
    const text = this.#query.sql
      .replace(rowsMarker, `values ${Array(runLength).fill(tuple)}`)
      // Any failure ends the transaction anyway. Told so, SQLite keeps no journal to undo one statement.
      .replace(/^(insert|update) /, '$1 or rollback ');
    const statement = this.#connection.prepare(text);
    if (statement.reader) return prepareReader(statement);
    return (values) => {
      statement.run(...values);
      return [];
    };
  }
}
