import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { idleMs, longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { liveMembers } from '../../placement/rules/members.js';
import { keysToSpread, spreadKeys } from '../../placement/rules/spread.js';
import { topics as placementTopics } from '../../placement/topics.js';
import type { Clock } from '../../support/clock.js';
import { batchLimits } from '../../support/limits.js';
import { allSettings } from '../rules/settings.js';
import { poolOf } from '../rules/sticky.js';
import { inState, statement, unrouted } from '../tables.js';
import { topics } from '../topics.js';

/** A little under the time between passes, which varies. Notices can bring more of them. */
const spreadGapMs = 0.9 * idleMs;

type OfRoute = Params<{ queue: string; route: number }>;

const selectNextRoute = statement((db, $: OfRoute) =>
  db
    .selectFrom('jobs')
    .select('route')
    .where(inState('waiting'))
    .where('queue', '=', $.queue)
    .where('route', '>', $.route)
    .orderBy('route')
    .limit(sql.lit(1)),
);

const clearRoute = statement((db, $: OfRoute, dialect) =>
  db
    .updateTable('jobs')
    .set({ route: unrouted })
    .where(
      dialect.amongRows(
        dialect.primaryKey('seq', 'id'),
        db
          .selectFrom('jobs')
          .select(sql.ref(dialect.primaryKey('seq', 'id')).as('key'))
          .where(inState('waiting'))
          .where('queue', '=', $.queue)
          .where('route', '=', $.route)
          .limit(sql.lit(batchLimits.items))
          .modifyEnd(dialect.lockFree),
      ),
    )
    .returning('id'),
);

/** Frees the jobs that are routed to a worker that has gone, and moves a few keys to one that has too few. */
export function tendStickyQueues(clock: Clock): UpkeepTask {
  let spreadAt = -Infinity;
  return {
    topic: placementTopics.memberGone,
    gapMs: 200,

    async run(db, leads) {
      const queues = await db.read(inspectQueues);
      for (const { queue, deadRoutes } of queues) for (const route of deadRoutes) await freeJobs(db, queue, route);

      const uneven = queues.filter(({ uneven }) => uneven);
      if (uneven.length > 0 && Math.abs(clock.now() - spreadAt) >= spreadGapMs && (await leads())) {
        spreadAt = clock.now();
        for (const { queue } of uneven) await db.write((tx) => spreadKeys(tx, poolOf(queue)));
      }
      return queues.length > 0 ? idleMs : longIdleMs;
    },
  };
}

async function freeJobs(db: Database, queue: string, route: number): Promise<void> {
  const freeBatch = (tx: Transaction) => {
    tx.notify(topics.ready(queue));
    return tx.all(clearRoute, { queue, route });
  };
  while ((await db.write(freeBatch)).length === batchLimits.items);
}

/** Every queue that is sticky, or has been. */
async function inspectQueues(tx: Transaction) {
  const queues = [...(await allSettings(tx))].filter(([, { sticky }]) => sticky !== undefined);
  return Promise.all(
    queues.map(async ([queue, { sticky }]) => {
      const members = sticky ? await liveMembers(tx, poolOf(queue)) : [];
      const deadRoutes: number[] = [];
      for (let next: { route: number } | undefined = { route: unrouted }; next;) {
        next = await tx.first(selectNextRoute, { queue, route: next.route });
        if (next && !members.some(({ clientId }) => clientId === next?.route)) deadRoutes.push(next.route);
      }
      return { queue, deadRoutes, uneven: keysToSpread(members).count > 0 };
    }),
  );
}
