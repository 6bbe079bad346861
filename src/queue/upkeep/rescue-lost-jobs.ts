import { type Kysely, sql } from 'kysely';
import { rowRef } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { clientGoneTopic } from '../../placement/heartbeats.js';
import { WaybillError } from '../../support/errors.js';
import { batchLimits } from '../../support/limits.js';
import { encodeError } from '../job-error.js';
import { recordFailures } from '../rules/failures.js';
import { bury, rescue } from '../rules/moves.js';
import { settingsOf } from '../rules/settings.js';
import { transition } from '../rules/transition.js';
import { inState, lossesOfSuspect, statement, type Tables } from '../tables.js';

const lostJobs = (db: Kysely<Tables>) =>
  db
    .selectFrom('jobs')
    .where(inState('running'))
    .where((eb) => eb.not(eb.exists(eb.selectFrom('clients').select('id').whereRef('clients.id', '=', 'jobs.holder'))));

const findLost = statement((db) => lostJobs(db).select('holder').limit(sql.lit(1)));

const lockLost = statement((db, _, dialect) =>
  lostJobs(db)
    .select([rowRef(dialect), 'id', 'queue', 'state', 'attempt', 'failures', 'losses'])
    .limit(sql.lit(batchLimits.items))
    .modifyEnd(dialect.lockFree),
);

/** Returns the jobs of clients that have gone, and ends a job that keeps taking its process with it. */
export const rescueLostJobs: UpkeepTask = {
  topic: clientGoneTopic,

  async run(db) {
    const found = (await db.read((tx) => tx.first(findLost, {}))) && (await db.write(rescueBatch));
    return found ? 0 : longIdleMs;
  },
};

async function rescueBatch(tx: Transaction): Promise<boolean> {
  const lost = await tx.all(lockLost, {});
  const innocent = [];
  const guilty = [];
  for (const job of lost) {
    // A suspect only ever runs alone, so each of its losses was a lone one.
    const loneLosses = job.losses + 1 - lossesOfSuspect;
    if (loneLosses > 0 && loneLosses >= (await settingsOf(tx, job.queue)).loneLosses) {
      const error = encodeError(killerError(loneLosses));
      guilty.push({ ...job, error, addedBytes: error.length });
    } else innocent.push(job);
  }

  transition(tx, rescue, innocent, {});
  recordFailures(tx, guilty);
  transition(tx, bury, guilty, {});
  return lost.length > 0;
}

function killerError(loneLosses: number): WaybillError {
  const error = new WaybillError(
    'WORKER_LOST',
    `The worker's process died or hung each time it ran this job, ${loneLosses} of them with no other job running. ` +
      'Look for a crash, an endless loop or too much memory, then retry the job.',
  );
  error.stack = undefined;
  return error;
}
