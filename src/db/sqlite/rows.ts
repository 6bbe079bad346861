import { compileFunction } from 'node:vm';
import type BetterSqlite3 from 'better-sqlite3';
import { toCamelCase } from '../builder.js';
import type { Row } from '../statement.js';

export type Execute = (values: unknown[]) => Row[];

/** Gives a statement's rows as objects with camel-case fields. A compiled literal makes them several times quicker than a loop. */
export function prepareReader(statement: BetterSqlite3.Statement<unknown[]>): Execute {
  const fields = statement.columns().map(({ name }, index) => `${JSON.stringify(toCamelCase(name))}: cells[${index}]`);
  const toRow = compileFunction(`return { ${fields} };`, ['cells']) as (cells: unknown) => Row;
  statement.raw();
  return (values) => statement.all(...values).map(toRow);
}
