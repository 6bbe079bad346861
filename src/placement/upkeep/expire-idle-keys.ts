import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { whenDue } from '../../db/when-due.js';
import { batchLimits } from '../../support/limits.js';
import { askBack, type Held } from '../rules/release.js';
import { canIdle, statement } from '../tables.js';
import { topics } from '../topics.js';

const selectNext = statement((db) =>
  db.selectFrom('assignments').select('idleAt as at').where(canIdle).orderBy('idleAt').limit(sql.lit(1)),
);

const selectIdle = statement((db, $: Params<{ now: number }>) =>
  db
    .selectFrom('assignments')
    .select(['id', 'token', 'member'])
    .where(canIdle)
    .where('idleAt', '<=', $.now)
    .limit(sql.lit(batchLimits.items))
    .$castTo<Held>(),
);

/** Asks owners to release the keys that nobody has wanted for their pool's idle timeout. */
export const expireIdleKeys = whenDue(topics.idle, selectNext, async (tx) => {
  const idle = await tx.all(selectIdle, { now: tx.now });
  await askBack(tx, idle, 'idle');
  return idle.length;
});
