import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { jobsInState } from '../rules/by-state.js';
import { countJobs } from '../rules/counts.js';
import { inState, isOwed, phases, statement } from '../tables.js';
import { loadingLanes } from './lanes.js';
import { hasEnded } from './owed.js';

const selectUnsent = statement((db, $: Params<{ holder: number }>) =>
  db
    .selectFrom('jobs')
    .select([db.fn.countAll<number>().as('count'), db.fn.min<number | null>('createdAt').as('since')])
    .where(inState('forwarded'))
    .where('holder', '=', $.holder)
    .where('claim', '>=', sql.lit(phases.loading)),
);

const countOwed = statement((db, $: Params<{ peer: number }>) =>
  db
    .selectFrom('jobs')
    .select(db.fn.countAll<number>().as('count'))
    .where(isOwed)
    .where('sender', '=', $.peer)
    .where(
      'owed',
      'in',
      [phases.plain, ...loadingLanes].map((phase) => sql.lit(phase)),
    )
    .where(hasEnded),
);

const selectNext = statement((db, $: Params<{ queue: string }>) =>
  jobsInState(db, $.queue, 'waiting').select('runAt as since').limit(sql.lit(1)),
);

/** How many jobs and outcomes have yet to go to a peer that works `queues`, and how long the next job has waited. */
export async function measureBacklog(tx: Transaction, peer: number, queues: string[]) {
  const [unsent, owed, counts, nexts] = await Promise.all([
    tx.first(selectUnsent, { holder: -peer }),
    tx.first(countOwed, { peer }),
    Promise.all(queues.map((queue) => countJobs(tx, queue))),
    Promise.all(queues.map((queue) => tx.first(selectNext, { queue }))),
  ]);
  const untaken = counts.reduce((sum, { waiting, delayed, blocked }) => sum + waiting + delayed + blocked, 0);
  return {
    pendingJobs: untaken + (unsent?.count ?? 0) + (owed?.count ?? 0),
    lagMs: tx.now - Math.min(tx.now, ...[unsent, ...nexts].map((next) => next?.since ?? Infinity)),
  };
}
