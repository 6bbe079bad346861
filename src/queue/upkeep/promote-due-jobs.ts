import { sql } from 'kysely';
import { type Params, rowRef } from '../../db/statement.js';
import { whenDue } from '../../db/when-due.js';
import { batchLimits } from '../../support/limits.js';
import { promote } from '../rules/moves.js';
import { transition } from '../rules/transition.js';
import { inState, statement } from '../tables.js';
import { topics } from '../topics.js';

const selectNext = statement((db) =>
  db.selectFrom('jobs').select('runAt as at').where(inState('delayed')).orderBy('runAt').limit(sql.lit(1)),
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

/** Makes delayed jobs ready when their time comes. */
export const promoteDueJobs = whenDue(topics.delayed, selectNext, async (tx) => {
  const due = await tx.all(lockDue, { now: tx.now });
  transition(tx, promote, due, {});
  return due.length;
});
