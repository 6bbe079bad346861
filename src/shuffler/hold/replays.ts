import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { dayMs, dayOf } from '../format/days.js';
import { keepFresh } from '../marks.js';
import { maxWindowMs } from '../settings.js';
import { bulk, type HoldTables, statement } from './tables.js';

const insertMarks = bulk({ mark: 'text' }, (db, input) =>
  db
    .insertInto('shufflerMarks')
    .columns(['mark'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.doNothing())
    .returning('mark'),
);

const oldMarks = (db: Kysely<HoldTables>, $: Params<{ day: string }>) =>
  db.selectFrom('shufflerMarks').select('mark').where('mark', '<', $.day);
const findOldMark = statement((db, $: Params<{ day: string }>) => oldMarks(db, $).limit(sql.lit(1)));
const deleteOldMarks = statement((db, $: Params<{ day: string }>, dialect) =>
  db.deleteFrom('shufflerMarks').where(dialect.amongRows('mark', oldMarks(db, $).limit(sql.lit(batchLimits.items)))),
);

/** Gives the reports that have not come before, and marks them. */
export async function withoutReplays<Report extends { mark?: string }>(
  tx: Transaction,
  reports: Report[],
): Promise<Report[]> {
  const rows = reports.flatMap(({ mark }) => (mark === undefined ? [] : [{ mark }]));
  return keepFresh(reports, await tx.all(insertMarks, { rows }));
}

/** A day to spare, for an engine whose check of the window came just before midnight. */
const firstMarkedDay = (tx: Transaction) => ({ day: dayOf(tx.now - maxWindowMs - dayMs) });

export const hasOldMarks = async (tx: Transaction) => (await tx.first(findOldMark, firstMarkedDay(tx))) !== undefined;

export const forgetOldMarks = (tx: Transaction) => tx.run(deleteOldMarks, firstMarkedDay(tx));
