import type { AliasedRawBuilder, Expression, Kysely, RawBuilder, SqlBool } from 'kysely';

/** The quickest way back to a row that this transaction has locked. It holds until the row is written. */
export type RowRef = (number | string) & { readonly rowRef: unique symbol };

/** The types that a bulk input's columns can have, and their values. */
export interface ColumnValues {
  ref: RowRef;
  id: string;
  text: string;
  'text?': string | null;
  integer: number;
  'integer?': number | null;
  'bytes?': Uint8Array | null;
}

export type InputColumns = Record<string, keyof ColumnValues>;

export type InputRow<Columns extends InputColumns> = { [Name in keyof Columns]: ColumnValues[Columns[Name]] };

/** All that differs in the SQL of the two databases. */
export interface Dialect {
  /** Builds and compiles queries. It runs none. */
  readonly builder: Kysely<unknown>;

  readonly types: {
    /** A UUID. */
    id: RawBuilder<unknown>;
    /** A UUID that identifies its row, in a table that also has a `sequence`. */
    idKey: RawBuilder<unknown>;
    /** Sorts bytewise. */
    text: RawBuilder<unknown>;
    /** 64 bits. */
    integer: RawBuilder<unknown>;
    bytes: RawBuilder<unknown>;
    /** Numbers rows as they are inserted. */
    sequence: RawBuilder<unknown>;
    /** A `sequence` that is also the primary key. */
    sequenceKey: RawBuilder<unknown>;
    /** A `sequenceKey` that never gives a deleted row's number again. */
    lastingSequenceKey: RawBuilder<unknown>;
  };

  /** The column that gives a row's RowRef. */
  readonly refColumn: string;

  /** Of a table's `sequence` and `idKey` columns, the one that finds a row sooner. Unlike a RowRef it lasts. */
  primaryKey(sequence: string, id: string): string;

  /** True where `column` is in a list that is passed as one parameter. */
  among(column: string, list: Expression<readonly (string | number)[]>): Expression<SqlBool>;

  /** True where `column` is among what `rows` selects. That runs first, and its rows are then looked up. */
  amongRows(column: string, rows: Expression<unknown>): Expression<SqlBool>;

  /** `table`, to be joined on `match`, so that its rows are looked up and it is never scanned. */
  sought(table: string, match: Expression<SqlBool>): RawBuilder<unknown>;

  /** The rows passed to a bulk statement, as a table named `input`. */
  input<Columns extends InputColumns>(columns: Columns): AliasedRawBuilder<InputRow<Columns>, 'input'>;

  /** Ends a select: no other transaction changes its rows before this one ends. */
  readonly lock: RawBuilder<unknown>;
  /** Like `lock`, but other transactions can hold the same rows in this way. */
  readonly lockShared: RawBuilder<unknown>;
  /** Like `lock`, but passes over rows that are locked already. */
  readonly lockFree: RawBuilder<unknown>;

  /** True if this transaction has the name, or could take it. See `tryLock`. */
  tryLock(name: Expression<string>): RawBuilder<boolean>;

  /** Makes other migrators wait until this transaction ends. */
  readonly lockMigrations: RawBuilder<unknown>;
  /** Selects a row if the table exists. */
  findTable(name: string): RawBuilder<unknown>;
  /** Whether an annex's tables are among the others, and not in a file of their own. */
  readonly holdsAnnex: boolean;
  /** What must exist before the first table. */
  readonly foundation: RawBuilder<unknown>[];
  /** Ends the definition of a table of small rows that are always found by their primary key. */
  readonly storedByKey: RawBuilder<unknown>;
  /** Tunes a table whose rows are changed or deleted soon after they are written. */
  tuneForChurn(table: string): RawBuilder<unknown>[];
  /** Tunes columns whose values are large and seldom worth the time to compress. */
  tuneForLargeValues(table: string, columns: string[]): RawBuilder<unknown>[];
}
