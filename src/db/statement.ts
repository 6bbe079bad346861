import {
  type AliasedRawBuilder,
  type Compilable,
  type CompiledQuery,
  type Expression,
  type Kysely,
  type RawBuilder,
  sql,
} from 'kysely';
import type { Dialect, InputColumns, InputRow, RowRef } from './dialect.js';

export type Row = Record<string, unknown>;

/** A parameter whose value comes with each run, so that its statement is compiled only once. */
export class Slot {
  readonly read: (params: Row) => unknown;

  constructor(read: (params: Row) => unknown) {
    this.read = read;
  }
}

/** A statement's parameters as its builder sees them. */
export type Params<Values> = { readonly [Name in keyof Values]-?: RawBuilder<Values[Name]> };

/** A query that each database compiles and prepares on first use. */
export interface Statement<Values = never, Result = unknown> {
  compile(dialect: Dialect): CompiledQuery<Result>;
  /** Carries the type only. */
  readonly takes?: (values: Values) => void;
}

/** A bulk statement takes any number of `rows` beside its other parameters. */
export type BulkValues<Columns extends InputColumns, Values> = Values & { rows: readonly InputRow<Columns>[] };

export type Input<Columns extends InputColumns> = AliasedRawBuilder<InputRow<Columns>, 'input'>;

function slots<Values>(): Params<Values> {
  return new Proxy({} as Params<Values>, { get: (_, name: string) => sql.val(new Slot((params) => params[name])) });
}

/** The ways for a part to define statements over its `Tables`. */
export function statementsOn<Tables>() {
  function statement<Values, Result>(
    build: (db: Kysely<Tables>, $: Params<Values>, dialect: Dialect) => Compilable<Result>,
  ): Statement<Values, Result> {
    return { compile: (dialect) => build(dialect.builder as Kysely<Tables>, slots(), dialect).compile() };
  }

  function bulk<const Columns extends InputColumns, Values, Result>(
    columns: Columns,
    build: (db: Kysely<Tables>, input: Input<Columns>, $: Params<Values>, dialect: Dialect) => Compilable<Result>,
  ): Statement<BulkValues<Columns, Values>, Result> {
    return statement((db, $: Params<Values>, dialect) => build(db, dialect.input(columns), $, dialect));
  }

  return { statement, bulk };
}

/** A statement with no parameters, from SQL that the dialect gives. */
export function rawStatement<Result>(pick: (dialect: Dialect) => RawBuilder<Result>): Statement<unknown, Result> {
  return { compile: (dialect) => pick(dialect).compile(dialect.builder) };
}

/** Selects each row's RowRef, as `ref`. */
export function rowRef({ refColumn }: Dialect): AliasedRawBuilder<RowRef, 'ref'> {
  return sql.ref<RowRef>(refColumn).as('ref');
}

/** A parameter for `limit`. SQLite would plan the statement again for each value of a bare one. */
export function rowLimit(count: Expression<number>): RawBuilder<number> {
  return sql`cast(${count} as integer)`;
}
