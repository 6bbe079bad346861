import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { restAfter, type UpkeepTask } from '../../db/upkeep.js';
import { batchLimits } from '../../support/limits.js';
import { forEachState, jobsInState } from '../rules/by-state.js';
import { totals } from '../rules/counts.js';
import { deleteJobs, isSpent, managedColumns } from '../rules/manage.js';
import { defaultSettings, overlay } from '../rules/settings.js';
import { type EndState, endStates } from '../states.js';
import { isEnded, statement } from '../tables.js';

const keepSetting = { done: 'keepDoneMs', dead: 'keepDeadMs', cancelled: 'keepCancelledMs' } as const;

const selectOldest = statement((db) =>
  db
    .selectFrom(totals(db).where('state', 'in', endStates).as('totals'))
    .leftJoin('queues', 'queues.name', 'totals.queue')
    .where('totals.count', '>', 0)
    .select((eb) => [
      'totals.queue',
      'totals.state',
      'queues.settings',
      eb
        .selectFrom('jobs')
        .select('finishedAt')
        .where(isEnded)
        .whereRef('jobs.queue', '=', 'totals.queue')
        .whereRef('jobs.state', '=', 'totals.state')
        .where(isSpent(db))
        .orderBy('finishedAt')
        .limit(sql.lit(1))
        .as('oldest'),
    ]),
);

const lockExpired = forEachState((state) =>
  statement((db, $: Params<{ queue: string; cutoff: number }>, dialect) =>
    jobsInState(db, $.queue, state)
      .select(managedColumns(dialect))
      .where('finishedAt', '<=', $.cutoff)
      .where(isSpent(db))
      .limit(sql.lit(batchLimits.items))
      .modifyEnd(dialect.lockFree),
  ),
);

/** Deletes ended jobs that are older than their queue's `keep`. */
export const pruneFinishedJobs: UpkeepTask = {
  async run(db, leads) {
    const { groups, tookMs } = await db.read(findCutoffs);
    let more = false;
    for (const { queue, state, cutoff, oldest } of groups) {
      if (oldest === null || oldest > cutoff || !(await leads())) continue;
      await db.write(async (tx) => {
        const expired = await tx.all(lockExpired[state], { queue, cutoff });
        if ((await deleteJobs(tx, expired)) < expired.length || expired.length === batchLimits.items) more = true;
      });
    }
    return more ? 0 : restAfter(tookMs);
  },
};

async function findCutoffs(tx: Transaction) {
  const startedAt = performance.now();
  const groups = (await tx.all(selectOldest, {})).map(({ queue, state, settings, oldest }) => {
    const keepMs = overlay(defaultSettings, settings)[keepSetting[state as EndState]];
    return { queue, state: state as EndState, oldest, cutoff: tx.now - keepMs };
  });
  return { groups, tookMs: performance.now() - startedAt };
}
