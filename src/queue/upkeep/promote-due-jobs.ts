import { sql } from 'kysely';
import { type Params, rowRef } from '../../db/statement.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { batchLimits } from '../../support/limits.js';
import { promote } from '../rules/moves.js';
import { transition } from '../rules/transition.js';
import { inState, statement } from '../tables.js';
import { topics } from '../topics.js';

const selectNext = statement((db) =>
  db.selectFrom('jobs').select('runAt').where(inState('delayed')).orderBy('runAt').limit(sql.lit(1)),
);

const lockDue = statement((db, $: Params<{ now: number }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([rowRef(dialect), 'id', 'queue', 'state'])
    .where(inState('delayed'))
    .where('runAt', '<=', $.now)
    .orderBy('runAt')
    .limit(sql.lit(batchLimits.items))
    .modifyEnd(dialect.lockFree),
);

/** How long to leave due jobs to another process that has locked them. */
export const contendedMs = 20;

/** Makes delayed jobs ready when their time comes, and sleeps until the next one's. */
export const promoteDueJobs: UpkeepTask = {
  topic: topics.delayed,

  async run(db) {
    const untilNextMs = await db.read(async (tx) => ((await tx.first(selectNext, {}))?.runAt ?? Infinity) - tx.now);
    if (untilNextMs > 0) return Math.min(untilNextMs, longIdleMs);

    return db.write(async (tx) => {
      const due = await tx.all(lockDue, { now: tx.now });
      transition(tx, promote, due, {});
      return due.length > 0 ? 0 : contendedMs;
    });
  },
};
