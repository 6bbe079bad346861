import { type Kysely, sql } from 'kysely';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { topics } from '../../placement/topics.js';
import { batchLimits } from '../../support/limits.js';
import { onDeadline } from '../hold.js';
import { loseJobs, lostColumns } from '../rules/lose.js';
import { movingColumns } from '../rules/transition.js';
import { inState, statement, type Tables } from '../tables.js';

const lostJobs = (db: Kysely<Tables>) =>
  db
    .selectFrom('jobs')
    .where(inState('running'))
    .where('holder', '>', onDeadline)
    .where((eb) => eb.not(eb.exists(eb.selectFrom('clients').select('id').whereRef('clients.id', '=', 'jobs.holder'))));

const findLost = statement((db) => lostJobs(db).select('holder').limit(sql.lit(1)));

const lockLost = statement((db, _, dialect) =>
  lostJobs(db)
    .select([...movingColumns(dialect), ...lostColumns])
    .limit(sql.lit(batchLimits.items))
    .modifyEnd(dialect.lockFree),
);

/** Returns the jobs of clients that have gone. */
export const rescueLostJobs: UpkeepTask = {
  topic: topics.clientGone,

  async run(db) {
    const found = (await db.read((tx) => tx.first(findLost, {}))) && (await db.write(rescueBatch));
    return found ? 0 : longIdleMs;
  },
};

async function rescueBatch(tx: Transaction): Promise<boolean> {
  const lost = await tx.all(lockLost, {});
  await loseJobs(tx, lost);
  return lost.length > 0;
}
