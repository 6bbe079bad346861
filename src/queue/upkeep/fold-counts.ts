import { sql } from 'kysely';
import type { Transaction } from '../../db/transaction.js';
import { idleMs, longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { countColumns, Tally } from '../rules/counts.js';
import { bulk, statement } from '../tables.js';

const deltasPerPass = 5000;

const findDelta = statement((db) => db.selectFrom('jobCountDeltas').select('seq').orderBy('seq').limit(sql.lit(1)));

const takeDeltas = statement((db, _, dialect) =>
  db
    .deleteFrom('jobCountDeltas')
    .where(
      dialect.amongRows(
        'seq',
        db.selectFrom('jobCountDeltas').select('seq').orderBy('seq').limit(deltasPerPass).modifyEnd(dialect.lockFree),
      ),
    )
    .returning(['queue', 'state', 'count', 'entered']),
);

const addToCounts = bulk(countColumns, (db, input) =>
  db
    .insertInto('jobCounts')
    .columns(['queue', 'state', 'count', 'entered'])
    // In one order, so that two processes that fold at once can't deadlock.
    .expression(db.selectFrom(input).selectAll().where(sql.lit(true)).orderBy('queue').orderBy('state'))
    .onConflict((conflict) =>
      conflict.columns(['queue', 'state']).doUpdateSet({
        count: sql`job_counts.count + excluded.count`,
        entered: sql`job_counts.entered + excluded.entered`,
      }),
    ),
);

/** Sums the deltas that writers have appended into one row for each queue and state. */
export const foldCounts: UpkeepTask = {
  async run(db, leads) {
    if (!(await db.read((tx) => tx.first(findDelta, {})))) return longIdleMs;
    return (await leads()) && (await db.write(fold)) ? 0 : idleMs;
  },
};

/** True if there may be more. */
async function fold(tx: Transaction): Promise<boolean> {
  const deltas = await tx.all(takeDeltas, {});
  const tally = new Tally();
  for (const { queue, state, count, entered } of deltas) tally.add(queue, state, count, entered);
  tx.run(addToCounts, { rows: tally.rows() });
  return deltas.length === deltasPerPass;
}
