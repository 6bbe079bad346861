import { compileFunction } from 'node:vm';
import type BetterSqlite3 from 'better-sqlite3';
import { toCamelCase } from '../builder.js';
import type { Row } from '../statement.js';

export type Execute = (values: unknown[]) => Row[];
type MakeRow = (...cells: unknown[]) => Row;

/** The query that is running. They are synchronous, so a thread has only one. */
let reading: { make: MakeRow; rows: Row[] } | undefined;

/** Must be done once to a connection, before it prepares a reader. */
export function withRowKeeper(connection: BetterSqlite3.Database): BetterSqlite3.Database {
  return connection.function('keep_row', { varargs: true, directOnly: true }, (...cells) => {
    reading?.rows.push(reading.make(...cells));
  });
}

/**
 * Gives a statement's rows as objects. A query hands each row's cells to `keep_row`, which on Node.js 20 takes a third of
 * the time that the driver needs to build an array of them. SQLite calls such a function only after sorting.
 */
export function prepareReader(statement: BetterSqlite3.Statement<unknown[]>): Execute {
  const names = statement.columns().map(({ name }) => toCamelCase(name));
  const cells = names.map((_, index) => `cell${index}`);
  const fields = names.map((name, index) => `${JSON.stringify(name)}: ${cells[index]}`);
  const make = compileFunction(`return { ${fields} };`, cells) as MakeRow;

  // A write or a pragma can't be a subquery.
  if (!statement.readonly || statement.source.startsWith('pragma')) {
    statement.raw();
    return (values) => statement.all(...values).map((row) => make(...(row as unknown[])));
  }
  const query = statement.database
    .prepare(`with found (${cells}) as (${statement.source}) select keep_row(${cells}) from found`)
    .pluck();
  return (values) => {
    reading = { make, rows: [] };
    try {
      query.all(...values);
      return reading.rows;
    } finally {
      reading = undefined;
    }
  };
}
