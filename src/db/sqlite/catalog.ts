import type BetterSqlite3 from 'better-sqlite3';
import type { Table } from '../bulk.js';

type Named = { name: string };

const columnTypes = { TEXT: 'text', INTEGER: 'integer', BLOB: 'bytes' } as const;

export const quoted = ({ name }: Named) => `"${name}"`;

/** What a SQLite file says about its own tables. */
export class Catalog {
  readonly #connection: BetterSqlite3.Database;

  constructor(connection: BetterSqlite3.Database) {
    this.#connection = connection;
  }

  tables(): Table[] {
    const tables = this.#all<Named>("select name from sqlite_schema where type = 'table' and name not like 'sqlite%'");
    return tables.map(({ name }) => {
      const columns = this.#all<Named & { type: 'TEXT' }>('select name, type from pragma_table_info(?)', name);
      return {
        name,
        columns: columns.map(({ name, type }) => ({ name, type: columnTypes[type] ?? 'real' })),
        indexes: this.indexesOf(name).map((index) => index.name),
        seededRows: this.count({ name }),
      };
    });
  }

  count(table: Named): number {
    return this.#connection
      .prepare(`select count(*) from ${quoted(table)}`)
      .pluck()
      .get() as number;
  }

  /** Without those that come with a constraint. */
  indexesOf(table: string): (Named & { sql: string })[] {
    return this.#all(
      "select name, sql from sqlite_schema where type = 'index' and tbl_name = ? and sql is not null",
      table,
    );
  }

  /** Whether it remembers its last row's number once that row is deleted. */
  keepsNumber({ name }: Named): boolean {
    return this.#all("select 1 from sqlite_schema where name = ? and sql like '%autoincrement%'", name).length > 0;
  }

  lastNumber(table: Named): number {
    if (!this.keepsNumber(table)) return 0;
    return this.#all<{ seq: number }>('select seq from sqlite_sequence where name = ?', table.name)[0]?.seq ?? 0;
  }

  #all<Row>(text: string, ...values: unknown[]): Row[] {
    return this.#connection.prepare<unknown[], Row>(text).all(...values);
  }
}
