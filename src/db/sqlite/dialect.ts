import { SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler, sql } from 'kysely';
import { createBuilder } from '../builder.js';
import type { Dialect, InputColumns, InputRow } from '../dialect.js';

/** Stands in the parameters for a bulk statement's rows, and `rowsMarker` for them in its text. */
export class RowsSlot {
  readonly columns: string[];

  constructor(columns: string[]) {
    this.columns = columns;
  }
}

export const rowsMarker = 'values /* rows */ ?';

export function sqliteDialect(): Dialect {
  return {
    builder: createBuilder({
      createAdapter: () => new SqliteAdapter(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    }),

    types: {
      id: sql`text`,
      idKey: sql`text not null unique`,
      text: sql`text`,
      integer: sql`integer`,
      bytes: sql`blob`,
      sequence: sql`integer primary key`,
      sequenceKey: sql`integer primary key`,
      lastingSequenceKey: sql`integer primary key autoincrement`,
    },

    refColumn: 'rowid',
    primaryKey: (sequence) => sequence,
    among: (column, list) => sql`${sql.ref(column)} in (select value from json_each(${list}))`,
    amongRows: (column, rows) => sql`${sql.ref(column)} in ${rows}`,
    sought: (table) => sql.table(table),

    input<Columns extends InputColumns>(columns: Columns) {
      const names = Object.keys(columns);
      const named = names.map((name, index) => sql`${sql.raw(`column${index + 1}`)} as ${sql.id(name)}`);
      const rows = sql`values /* rows */ ${new RowsSlot(names)}`;
      return sql<InputRow<Columns>>`(select ${sql.join(named)} from (${rows}))`.as('input');
    },

    // There is one writer at a time, so it needs no locks, and commits are in order.
    lock: sql``,
    lockShared: sql``,
    lockFree: sql``,
    tryLock: () => sql`true`,
    lockMigrations: sql`select 1`,

    findTable: (name) => sql`select 1 from sqlite_schema where type = 'table' and name = ${name}`,
    holdsAnnex: false,
    foundation: [],
    storedByKey: sql`without rowid`,
    tuneForChurn: () => [],
    tuneForLargeValues: () => [],
  };
}
