import { sql } from 'kysely';
import { integerRow } from '../../db/row-value.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { MeasureResponse } from '../../generated/waybill/local/oversight_pb.js';
import type { Plain } from '../../support/service.js';
import { startedAway, statement, unrouted } from '../tables.js';
import { jobsInState } from './by-state.js';
import { selectTotals } from './counts.js';

/** Timings are a sample of this many jobs a queue, and the oldest job is sought among this many priorities. */
const sampleSize = 1000;
const maxPriorities = 50;

const selectFirstFromRank = statement((db, $: Params<{ queue: string; route: number; rank: number }>) =>
  jobsInState(db, $.queue, 'waiting')
    .select(['route', 'rank', 'runAt', 'createdAt'])
    .where(sql<boolean>`(route, rank) >= ${integerRow([$.route, $.rank])}`)
    .limit(sql.lit(1)),
);

const selectTimes = statement((db, $: Params<{ queue: string; since: number; now: number }>) =>
  jobsInState(db, $.queue, 'done')
    .select(['createdAt', 'runAt', 'startedAt', 'finishedAt'])
    .where('finishedAt', '>=', $.since)
    .where('finishedAt', '<', $.now)
    .where('startedAt', '>', sql.lit(startedAway))
    .limit(sql.lit(sampleSize)),
);

export const readyAt = (job: { runAt: number; createdAt: number }) => Math.max(job.runAt, job.createdAt);

/** Read from the tables, so it covers the work of every process and costs a running job nothing. */
export async function measure(tx: Transaction, since = tx.now): Promise<Plain<MeasureResponse>> {
  const byQueue = Map.groupBy(await tx.all(selectTotals, {}), ({ queue }) => queue);
  const queues = [...byQueue].map(async ([name, states]) => {
    const [oldest, times] = await Promise.all([
      oldestWaiting(tx, name),
      tx.all(selectTimes, { queue: name, since, now: tx.now }),
    ]);
    return {
      name,
      states,
      oldestWaitingMs: tx.now - oldest,
      waitsMs: times.map((job) => (job.startedAt as number) - readyAt(job)),
      runsMs: times.map((job) => (job.finishedAt as number) - (job.startedAt as number)),
    };
  });
  return { now: tx.now, queues: await Promise.all(queues) };
}

/** The ready index is in order of priority, so this steps from the head of one priority to the next. */
export async function oldestWaiting(tx: Transaction, queue: string): Promise<number> {
  let oldest = tx.now;
  for (let from = { route: unrouted, rank: Number.MIN_SAFE_INTEGER }, steps = 0; steps < maxPriorities; steps++) {
    const first = await tx.first(selectFirstFromRank, { queue, ...from });
    if (!first) break;
    oldest = Math.min(oldest, readyAt(first));
    from = { route: first.route, rank: first.rank + 1 };
  }
  return oldest;
}
