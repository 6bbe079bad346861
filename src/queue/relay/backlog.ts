import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { jobsInState } from '../rules/by-state.js';
import { countJobs } from '../rules/counts.js';
import { inState, isOwed, phases, statement, type Tables } from '../tables.js';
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

const owedOutcomes = (db: Kysely<Tables>, $: Params<{ peer: number }>) =>
  db
    .selectFrom('jobs')
    .where(isOwed)
    .where('sender', '=', $.peer)
    .where(
      'owed',
      'in',
      [phases.plain, ...loadingLanes].map((phase) => sql.lit(phase)),
    )
    .where(hasEnded);

const countOwed = statement((db, $: Params<{ peer: number }>) =>
  owedOutcomes(db, $).select(db.fn.countAll<number>().as('count')),
);

const findOwed = statement((db, $: Params<{ peer: number; at: number }>) =>
  owedOutcomes(db, $).select('ticket').where(sql<boolean>`coalesce(finished_at, 0) <= ${$.at}`).limit(sql.lit(1)),
);

const findUnfinished = statement((db, $: Params<{ holder: number; at: number }>) =>
  db
    .selectFrom('jobs')
    .select('seq')
    .where(inState('forwarded'))
    .where('holder', '=', $.holder)
    .where(
      'claim',
      'in',
      [phases.cancelWanted, ...loadingLanes].map((phase) => sql.lit(phase)),
    )
    .where('createdAt', '<=', $.at)
    .limit(sql.lit(1)),
);

const findUntaken = (['waiting', 'blocked', 'delayed'] as const).map((state) =>
  statement((db, $: Params<{ queue: string; at: number }>) =>
    jobsInState(db, $.queue, state).select('seq').where('createdAt', '<=', $.at).limit(sql.lit(1)),
  ),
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

/** False once every job of `queues` that was added by `at` has been sent or has ended, and every cancel has gone. */
export async function hasUnsentSince(tx: Transaction, peer: number, queues: string[], at: number): Promise<boolean> {
  const looks = queues.flatMap((queue) => findUntaken.map((find) => tx.first(find, { queue, at })));
  return (await Promise.all([tx.first(findUnfinished, { holder: -peer, at }), ...looks])).some(Boolean);
}

/** False once the peer has acknowledged the outcome of every job that had ended by `at`. */
export async function owesSince(tx: Transaction, peer: number, at: number): Promise<boolean> {
  return (await tx.first(findOwed, { peer, at })) !== undefined;
}
