import { type RawBuilder, sql } from 'kysely';

/**
 * Integer parameters as a row, to compare with some columns of an index. PostgreSQL needs the casts. The sums
 * undo their affinity, with which SQLite would seek by the first column alone, and read on from there.
 */
export function integerRow(values: unknown[]): RawBuilder<unknown> {
  return sql`(${sql.join(values.map((value) => sql`cast(${value} as bigint) + 0`))})`;
}
