import { type Expression, type Kysely, type SqlBool, sql } from 'kysely';
import { batchLimits } from '../support/limits.js';
import { type Params, statementsOn } from './statement.js';
import { longIdleMs, type UpkeepTask } from './upkeep.js';

type AnyTables = Record<string, Record<string, unknown>>;
type Now = Params<{ now: number }>;

const { statement } = statementsOn<AnyTables>();

/** A task that deletes a table's expired rows. Rows with one `key` expire together. Indexes must serve it and `isExpired`. */
export function sweep<Tables>(
  table: string,
  key: string,
  isExpired: ($: Now, db: Kysely<Tables>) => Expression<SqlBool>,
): UpkeepTask {
  const expired = (db: Kysely<AnyTables>, $: Now) =>
    db
      .selectFrom(table)
      .select(key)
      .where(isExpired($, db as unknown as Kysely<Tables>));
  const findOne = statement((db, $: Now) => expired(db, $).limit(sql.lit(1)));
  const deleteBatch = statement((db, $: Now, dialect) =>
    db
      .deleteFrom(table)
      .where(dialect.amongRows(key, expired(db, $).limit(sql.lit(batchLimits.items)).modifyEnd(dialect.lockFree)))
      .returning(sql.lit(1).as('deleted')),
  );

  return {
    async run(db, leads) {
      if (!(await db.read((tx) => tx.first(findOne, { now: tx.now }))) || !(await leads())) return longIdleMs;
      const deleted = await db.write((tx) => tx.all(deleteBatch, { now: tx.now }));
      return deleted.length >= batchLimits.items ? 0 : longIdleMs;
    },
  };
}
