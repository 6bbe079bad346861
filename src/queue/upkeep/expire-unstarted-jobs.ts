import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { whenDue } from '../../db/when-due.js';
import { WaybillError } from '../../support/errors.js';
import { batchLimits } from '../../support/limits.js';
import { buryWith } from '../rules/failures.js';
import { movingColumns } from '../rules/transition.js';
import { canExpire, statement } from '../tables.js';
import { topics } from '../topics.js';

const selectNext = statement((db) =>
  db.selectFrom('jobs').select('startBy as at').where(canExpire).orderBy('startBy').limit(sql.lit(1)),
);

const lockExpired = statement((db, $: Params<{ now: number }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([...movingColumns(dialect), 'attempt', 'failures'])
    .where(canExpire)
    .where('startBy', '<=', $.now)
    .orderBy('startBy')
    .limit(sql.lit(batchLimits.items))
    .modifyEnd(dialect.lockFree),
);

/** Ends the jobs that have missed their `startBy`. No claim takes one meanwhile. */
export const expireUnstartedJobs = whenDue(topics.expiring, selectNext, async (tx) => {
  const expired = await tx.all(lockExpired, { now: tx.now });
  const error = new WaybillError(
    'EXPIRED',
    'The job expired: it had not started by its startBy. retry() runs it anyway.',
  );
  buryWith(tx, expired, () => error);
  return expired.length;
});
