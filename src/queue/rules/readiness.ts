import { type Expression, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Probe } from '../../db/waiters.js';
import { hasEnded, type JobState } from '../states.js';
import { bulk, inState, isRetrying, statement, unrouted } from '../tables.js';
import { countJobs } from './counts.js';
import { defaultSettings, overlay } from './settings.js';

// The conditions that calls wait for.

export interface Lane {
  queue: string;
  /** Its jobs are the queue's unrouted ones, and those routed to this client. */
  route: number;
}

/** Gives those of `lanes` whose queue is not paused, and that have a waiting job of this kind. */
export function lanesWith(kind: Expression<boolean>): (tx: Transaction, lanes: Lane[]) => Promise<Lane[]> {
  const select = bulk({ name: 'text', route: 'integer' }, (db, input) => {
    // Ordered and limited, so that it can only be one step into the index.
    const firstOn = (route: Expression<number>) =>
      db
        .selectFrom('jobs')
        .select('seq')
        .where(sql<boolean>`queue = input.name and route = ${route}`)
        .where(kind)
        .orderBy('rank')
        .limit(sql.lit(1));
    return db
      .selectFrom(input)
      .leftJoin('queues', 'queues.name', 'input.name')
      .select(['input.name as queue', 'input.route', 'queues.settings'])
      .where(sql<boolean>`coalesce(${firstOn(sql.lit(unrouted))}, ${firstOn(sql.ref('input.route'))}) is not null`);
  });
  return async (tx, lanes) => {
    const found = await tx.all(select, { rows: lanes.map(({ queue, route }) => ({ name: queue, route })) });
    return found.filter(({ settings }) => !overlay(defaultSettings, settings).paused);
  };
}

const selectStates = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(['id', 'state']).where(dialect.among('id', $.ids)),
);

/** A job that is unknown has no end to wait for. */
export const endedJobs: Probe = async (tx, ids) => {
  const ended = new Set(ids);
  for (const { id, state } of await tx.all(selectStates, { ids })) if (!hasEnded(state)) ended.delete(id);
  return ended;
};

type OfQueue = Params<{ queue: string; now: number }>;

const findRetrying = statement((db, $: OfQueue) =>
  db.selectFrom('jobs').select('seq').where(isRetrying).where('queue', '=', $.queue).limit(1),
);

const findDueIn = (state: JobState) =>
  statement((db, $: OfQueue) =>
    db
      .selectFrom('jobs')
      .select('seq')
      .where(inState(state))
      .where('runAt', '<=', $.now)
      .where('queue', '=', $.queue)
      .limit(1),
  );

const findDue = findDueIn('delayed');
const findBlocked = findDueIn('blocked');
const findForwarded = findDueIn('forwarded');

export const drainedQueues: Probe = async (tx, queues) => {
  const drained = await Promise.all(queues.map((queue) => isDrained(tx, queue)));
  return queues.filter((_, index) => drained[index]);
};

async function isDrained(tx: Transaction, queue: string): Promise<boolean> {
  const counts = await countJobs(tx, queue);
  if (counts.waiting + counts.running > 0) return false;
  const params = { queue, now: tx.now };
  if (counts.blocked > 0 && (await tx.first(findBlocked, params))) return false;
  if (counts.forwarded > 0 && (await tx.first(findForwarded, params))) return false;
  return counts.delayed === 0 || !((await tx.first(findRetrying, params)) ?? (await tx.first(findDue, params)));
}
