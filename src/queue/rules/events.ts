import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { inBatches, limits } from '../../support/limits.js';
import type { Caller } from '../../support/service.js';
import type { EventBatch, WatcherRequest } from '../messages.js';
import { bulk, statement } from '../tables.js';
import type { Change } from './transition.js';

/** For more jobs than this, a round trip to ask whether anyone watches costs less than listing their ids. */
const askFirstFrom = 100;
const batchesPerRead = 50;

type Own = Params<WatcherRequest & { owner: string }>;

const isOwn = ($: Own) => sql<boolean>`id = ${$.watcher} and queue = ${$.queue} and owner = ${$.owner}`;

const insertEvents = bulk(
  { n: 'integer', queue: 'text', type: 'text', ids: 'text' },
  (db, input, $: Params<{ now: number }>) =>
    db
      .insertInto('jobEvents')
      .columns(['watcher', 'type', 'ids', 'at'])
      .expression(
        db
          .selectFrom(input)
          .innerJoin('watchers', 'watchers.queue', 'input.queue')
          .select(['watchers.id', 'type', 'ids', $.now.as('at')])
          .orderBy('n'),
      ),
);

const insertWatcher = statement((db, $: Own) =>
  db
    .insertInto('watchers')
    .values({ id: $.watcher, queue: $.queue, owner: $.owner })
    .onConflict((conflict) => conflict.doNothing()),
);

const deleteWatcher = statement((db, $: Own) => db.deleteFrom('watchers').where(isOwn($)));
const findWatcher = statement((db, $: Own) => db.selectFrom('watchers').select('id').where(isOwn($)));

const countWatchers = statement((db, $: Own) =>
  db
    .selectFrom('watchers')
    .select(db.fn.countAll<number>().as('count'))
    .where('queue', '=', $.queue)
    .where('owner', '=', $.owner),
);

const findAnyWatcher = statement((db) => db.selectFrom('watchers').select('id').limit(sql.lit(1)));

const selectUnread = statement((db, $: Own) =>
  db
    .selectFrom('jobEvents')
    .select(['seq', 'type', 'at', 'ids'])
    .where('watcher', '=', $.watcher)
    .orderBy('seq')
    .limit(sql.lit(batchesPerRead)),
);

const deleteSeen = statement((db, $: Own & Params<{ seen: number[] }>, dialect) =>
  db
    .deleteFrom('jobEvents')
    .where(dialect.among('seq', $.seen))
    .where('watcher', '=', db.selectFrom('watchers').select('id').where(isOwn($))),
);

/** Stores nothing for a queue that nobody watches. */
export async function appendEvents(tx: Transaction, changed: Change[]): Promise<void> {
  const worthAsking = !tx.remote || changed.some(({ jobs }) => jobs.length > askFirstFrom);
  if (worthAsking && !(await tx.first(findAnyWatcher, {}))) return;
  const rows = [];
  for (const { to: type, jobs } of changed) {
    for (const [queue, ofQueue] of Map.groupBy(jobs, ({ queue }) => queue)) {
      for (const batch of inBatches(ofQueue, () => 0)) {
        rows.push({ n: rows.length, queue, type, ids: batch.map(({ id }) => id).join(' ') });
      }
    }
  }
  tx.run(insertEvents, { rows, now: tx.now });
}

export async function watchQueue(tx: Transaction, { name: owner }: Caller, request: WatcherRequest): Promise<void> {
  const own = { ...request, owner };
  tx.run(insertWatcher, own);
  if (((await tx.first(countWatchers, own))?.count ?? 0) <= limits.maxWatchers) return;
  throw new WaybillError('TOO_LARGE', `A queue has up to ${limits.maxWatchers} readers of its events. Close some.`);
}

export function unwatchQueue(tx: Transaction, { name: owner }: Caller, request: WatcherRequest): void {
  tx.run(deleteWatcher, { ...request, owner });
}

/** Each batch is named, since on PostgreSQL an earlier one may yet commit. */
export function forgetEvents(tx: Transaction, { name: owner }: Caller, request: WatcherRequest & { seen: number[] }) {
  tx.run(deleteSeen, { ...request, owner });
}

export async function unreadEvents(tx: Transaction, caller: Caller, request: WatcherRequest): Promise<EventBatch[]> {
  const own = { ...request, owner: caller.name };
  const [watcher, rows] = await Promise.all([tx.first(findWatcher, own), tx.all(selectUnread, own)]);
  if (watcher) return rows.map(({ ids, ...batch }) => ({ ...batch, ids: ids.split(' ') }));
  throw new WaybillError(
    'LEASE_LOST',
    'This reader of events fell too far behind, and has missed some. Call events() again, and read faster.',
  );
}
