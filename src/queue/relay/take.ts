import { type Kysely, sql } from 'kysely';
import type { Files } from '../../blobs/messages.js';
import type { Dialect } from '../../db/dialect.js';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { concat } from '../../support/groups.js';
import { batchLimits, firstBatch } from '../../support/limits.js';
import { isDebounced } from '../rules/aliases.js';
import { filesOf, givenTo } from '../rules/files.js';
import { lockHeads, nudgePeer } from '../rules/lines.js';
import { load, send } from '../rules/moves.js';
import { mayStart } from '../rules/ready.js';
import { settingsOf } from '../rules/settings.js';
import { transition } from '../rules/transition.js';
import type { JobState } from '../states.js';
import { inState, isInLine, phases, statement, type Tables, turns, unrouted } from '../tables.js';
import { laneOf } from './lanes.js';
import type { ForwardedJob } from './messages.js';
import { hasInputs, type Outgoing, outgoingJobs, toForwarded, weightOfJob } from './outgoing.js';

// A link takes a queue's jobs as a worker would, but also those that only wait for a time or for their turn.

export interface Route {
  peer: number;
  queue: string;
}

export interface Taken {
  /** To be sent now, in this order. */
  jobs: ForwardedJob[];
  bytes: number;
  /** How many more wait for their files to go first. */
  loading: number;
  more: boolean;
}

type Order = Params<Route & { take: number; now: number }>;

const waiting = (db: Kysely<Tables>, $: Order, dialect: Dialect) =>
  outgoingJobs(db, dialect)
    .where(inState('waiting'))
    .where('queue', '=', $.queue)
    .where('route', '=', sql.lit(unrouted))
    .where(mayStart($.now))
    .orderBy('rank')
    .orderBy('runAt')
    .orderBy('seq');

/** One that is debounced stays until it is due, and so does one that waits to be tried again here. */
const delayed = (db: Kysely<Tables>, $: Order, dialect: Dialect) =>
  outgoingJobs(db, dialect)
    .where(inState('delayed'))
    .where('queue', '=', $.queue)
    .where('token', '=', sql.lit(0))
    .where((eb) => eb.not(isDebounced))
    .where(mayStart($.now))
    .orderBy('seq');

const nudges = (db: Kysely<Tables>, $: Order) =>
  db.selectFrom('followNudges').select('seq').where('peer', '=', $.peer).where('queue', '=', $.queue).orderBy('seq');

const lockFrom = (jobs: typeof waiting) =>
  statement((db, $: Order, dialect) => jobs(db, $, dialect).limit(rowLimit($.take)).modifyEnd(dialect.lockFree));
const [lockWaiting, lockDelayed] = [lockFrom(waiting), lockFrom(delayed)];

const findAny = statement((db, $: Order, dialect) => {
  const sources = [waiting(db, $, dialect), delayed(db, $, dialect), nudges(db, $)];
  const firsts = sources.map((rows) =>
    (rows as ReturnType<typeof nudges>).clearSelect().select('seq').limit(sql.lit(1)),
  );
  return db.selectNoFrom(sql<number | null>`coalesce(${sql.join(firsts)})`.as('seq'));
});

const takeNudge = statement((db, $: Order) =>
  db
    .deleteFrom('followNudges')
    .where('seq', '=', nudges(db, $).limit(sql.lit(1)))
    .returning('lines'),
);

const lockFollowers = statement((db, $: Order & Params<{ line: string }>, dialect) =>
  outgoingJobs(db, dialect)
    .select(sql<number>`case when ${isDebounced} or coalesce(awaiting, 0) > 0 then 1 else 0 end`.as('stays'))
    .where(isInLine)
    .where('queue', '=', $.queue)
    .where('line', '=', $.line)
    .where('turn', '=', sql.lit(turns.later))
    .orderBy('seq')
    .limit(rowLimit($.take))
    .modifyEnd(dialect.lock),
);

const deleteNudges = statement((db, $: Params<{ peer: number }>) =>
  db.deleteFrom('followNudges').where('peer', '=', $.peer),
);

export function dropFollowNudges(tx: Transaction, peer: number): void {
  tx.run(deleteNudges, { peer });
}

export async function hasJobsFor(tx: Transaction, route: Route): Promise<boolean> {
  const [found, { paused }] = await Promise.all([
    tx.first(findAny, { ...route, take: 1, now: tx.now }),
    settingsOf(tx, route.queue),
  ]);
  return found?.seq !== null && !paused;
}

/** Gives a peer the queue's next jobs, up to about `maxBytes`. */
export async function takeJobs(tx: Transaction, route: Route, maxBytes: number): Promise<Taken> {
  const order = { ...route, take: Math.min(Math.ceil(maxBytes / 100), batchLimits.items), now: tx.now };
  const [ready, nudge] = await Promise.all([tx.all(lockWaiting, order), tx.first(takeNudge, order)]);
  const followers = nudge ? await findFollowers(tx, order, JSON.parse(nudge.lines)) : [];
  const later = ready.length < order.take ? await tx.all(lockDelayed, order) : [];
  const placed = (state: JobState, jobs: Omit<Outgoing, 'queue' | 'state'>[]) =>
    jobs.map((job) => Object.assign(job, { queue: route.queue, state }));
  const found = concat([placed('blocked', followers), placed('waiting', ready), placed('delayed', later)]);
  const batch = firstBatch(found, weightOfJob, maxBytes);
  nudgePeer(tx, route.peer, route.queue, followers.slice(batch.length));

  const large = batch.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
  const files = await filesOf(tx, large, givenTo);
  const { sent, loading } = sortOut(batch, files);
  const holder = -route.peer;
  transition(tx, send, sent, { holder });
  for (const [lane, jobs] of Map.groupBy(loading, ({ id }) => laneOf(files.get(id))))
    transition(tx, load, jobs, { holder, lane });
  return {
    jobs: await toForwarded(tx, sent),
    bytes: sent.reduce((sum, job) => sum + weightOfJob(job), 0),
    loading: loading.length,
    more:
      nudge !== undefined ||
      batch.length < found.length ||
      found.length >= order.take ||
      batch.some(({ line }) => line),
  };
}

/** Behind a job that is loading, the next of its key may only join it in the first lane, which keeps their order. */
function sortOut(batch: Outgoing[], files: Map<string, Files>) {
  const [sent, loading]: [Outgoing[], Outgoing[]] = [[], []];
  const mayJoin = new Map<string | null, boolean>();
  for (const job of batch) {
    const [behind, small] = [mayJoin.get(job.line), laneOf(files.get(job.id)) === phases.loading];
    if (behind === undefined && !files.has(job.id) && !hasInputs(job)) sent.push(job);
    else {
      if (behind === undefined || (behind && small)) loading.push(job);
      if (job.line !== null) mayJoin.set(job.line, small && behind !== false);
    }
  }
  return { sent, loading };
}

/** The next jobs of those of `lines` whose first job the peer has, as far as they may leave. */
async function findFollowers(tx: Transaction, order: Route & { take: number; now: number }, lines: string[]) {
  const heads = await tx.all(lockHeads, { queue: order.queue, rows: lines.map((line) => ({ line })) });
  const own = heads.filter(({ holder }) => holder === -order.peer);
  const take = Math.ceil(order.take / own.length);
  const runs = await Promise.all(
    own.map(({ line }) => tx.all(lockFollowers, { ...order, take, line: line as string })),
  );
  return runs.flatMap((run) => {
    const stop = run.findIndex(({ stays }) => stays);
    return stop < 0 ? run : run.slice(0, stop);
  });
}
