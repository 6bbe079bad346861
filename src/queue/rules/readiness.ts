import { type Expression, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Probe } from '../../db/waiters.js';
import { hasEnded, openStates } from '../states.js';
import { bulk, inState, isRetrying, statement } from '../tables.js';
import { countJobs } from './counts.js';
import { defaultSettings, overlay } from './settings.js';

// The conditions that calls wait for.

/** Gives those of `queues` that are not paused and have a waiting job of this kind. */
export function queuesWith(kind: Expression<boolean>): (tx: Transaction, queues: string[]) => Promise<string[]> {
  const select = bulk({ name: 'text' }, (db, input) =>
    db
      .selectFrom(input)
      .leftJoin('queues', 'queues.name', 'input.name')
      .select(['input.name', 'queues.settings'])
      .where(
        // Ordered and limited, so that it can only be one step into the index.
        db
          .selectFrom('jobs')
          .select('seq')
          .where(sql<boolean>`queue = input.name`)
          .where(kind)
          .orderBy('rank')
          .limit(1),
        'is not',
        null,
      ),
  );
  return async (tx, queues) => {
    const found = await tx.all(select, { rows: queues.map((name) => ({ name })) });
    return found.filter(({ settings }) => !overlay(defaultSettings, settings).paused).map(({ name }) => name);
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

const findDue = statement((db, $: OfQueue) =>
  db
    .selectFrom('jobs')
    .select('seq')
    .where(inState('delayed'))
    .where('runAt', '<=', $.now)
    .where('queue', '=', $.queue)
    .limit(1),
);

export const drainedQueues: Probe = async (tx, queues) => {
  const drained = await Promise.all(queues.map((queue) => isDrained(tx, queue)));
  return queues.filter((_, index) => drained[index]);
};

async function isDrained(tx: Transaction, queue: string): Promise<boolean> {
  const counts = await countJobs(tx, queue);
  if (openStates.some((state) => state !== 'delayed' && counts[state] > 0)) return false;
  const params = { queue, now: tx.now };
  return counts.delayed === 0 || !((await tx.first(findRetrying, params)) ?? (await tx.first(findDue, params)));
}
