import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import type { WatchRequest } from '../messages.js';
import { type NodeRow, type StateTables, statement } from '../tables.js';
import { changeNode } from './node.js';

// A node without links keeps a tombstone only until every watcher has read it.

const watchMs = 86_400_000;

const upsertWatcher = statement((db, $: Params<StateTables['stateWatchers']>) =>
  db
    .insertInto('stateWatchers')
    .values({ id: $.id, cursor: $.cursor, expiresAt: $.expiresAt })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ cursor: $.cursor, expiresAt: $.expiresAt })),
);

const deleteWatcher = statement((db, $: Params<{ id: string }>) =>
  db.deleteFrom('stateWatchers').where('id', '=', $.id),
);

const selectSlowest = statement((db) =>
  db.selectFrom('stateWatchers').select(sql<number | null>`min(cursor)`.as('cursor')),
);

/** The lowest cursor of any watcher. */
export async function slowestCursor(tx: Transaction): Promise<number | undefined> {
  return (await tx.first(selectSlowest, {}))?.cursor ?? undefined;
}

export function checkCursor(cursor: number, { pruned, seq }: NodeRow): void {
  if (cursor >= pruned && cursor <= seq) return;
  throw new WaybillError(
    'LEASE_LOST',
    'This watch was not read for over a day, or its database was restored. Watch again.',
  );
}

export function watch(tx: Transaction, { name }: Caller, request: WatchRequest): Promise<{ cursor: number }> {
  return changeNode(tx, (node) => {
    const { watcher, cursor = node.seq } = request;
    checkCursor(cursor, node);
    tx.run(upsertWatcher, { id: scoped(name, String(watcher)), cursor, expiresAt: tx.now + watchMs });
    node.watched = 1;
    return { cursor };
  });
}

export function unwatch(tx: Transaction, { name }: Caller, watcher: number): Promise<void> {
  return changeNode(tx, async (node) => {
    tx.run(deleteWatcher, { id: scoped(name, String(watcher)) });
    node.watched = Number((await slowestCursor(tx)) !== undefined);
  });
}
