import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { whenDue } from '../../db/when-due.js';
import { batchLimits } from '../../support/limits.js';
import { loseJobs, lostColumns } from '../rules/lose.js';
import { redeliver } from '../rules/moves.js';
import { movingColumns, transition } from '../rules/transition.js';
import { isOnDeadline, statement } from '../tables.js';
import { topics } from '../topics.js';

const selectNext = statement((db) =>
  db.selectFrom('jobs').select('deadline as at').where(isOnDeadline).orderBy('deadline').limit(sql.lit(1)),
);

const lockOverdue = statement((db, $: Params<{ now: number }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([...movingColumns(dialect), ...lostColumns, 'endless'])
    .where(isOnDeadline)
    .where('deadline', '<=', $.now)
    .limit(sql.lit(batchLimits.items))
    .modifyEnd(dialect.lockFree),
);

/** Takes back the jobs of workers that have no heartbeat, once their deadlines have passed. */
export const expireDeadlines = whenDue(topics.deadline, selectNext, async (tx) => {
  const overdue = await tx.all(lockOverdue, { now: tx.now });
  const endless = overdue.filter((job) => job.endless);
  const lost = overdue.filter((job) => !job.endless);
  transition(tx, redeliver, endless, {});
  await loseJobs(tx, lost);
  return overdue.length;
});
