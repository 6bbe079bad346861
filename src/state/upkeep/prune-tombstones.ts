import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { batchLimits } from '../../support/limits.js';
import { changeNode } from '../rules/node.js';
import { slowestCursor } from '../rules/watchers.js';
import { isTombstone, type NodeRow, type StateTables, statement } from '../tables.js';

type Now = Params<{ now: number }>;

const lapsed = (db: Kysely<StateTables>, $: Now) =>
  db.selectFrom('stateWatchers').select('id').where('expiresAt', '<=', $.now);

function prunable(db: Kysely<StateTables>) {
  const slowest = db.selectFrom('stateWatchers').select(sql`min(cursor)`.as('cursor'));
  const readByAll = db
    .selectFrom('stateNode')
    .select(sql<number>`case when linked = 0 then coalesce(${slowest}, seq) end`.as('seq'));
  return db.selectFrom('entries').select('seq').where(isTombstone).where('seq', '<=', readByAll).orderBy('seq');
}

const findWork = statement((db, $: Now) =>
  db.selectNoFrom([lapsed(db, $).limit(sql.lit(1)).as('watcher'), prunable(db).limit(sql.lit(1)).as('tombstone')]),
);

const deleteLapsed = statement((db, $: Now) => db.deleteFrom('stateWatchers').where('expiresAt', '<=', $.now));

const deleteTombstones = statement((db, _, dialect) =>
  db
    .deleteFrom('entries')
    .where(dialect.amongRows('seq', prunable(db).limit(sql.lit(batchLimits.items))))
    .returning('seq'),
);

async function prune(tx: Transaction, node: NodeRow): Promise<void> {
  tx.run(deleteLapsed, { now: tx.now });
  node.watched = Number((await slowestCursor(tx)) !== undefined);
  for (const { seq } of await tx.all(deleteTombstones, {})) node.pruned = Math.max(node.pruned, seq);
}

/** Drops the watchers that never came back, and on a node without links, the tombstones that the rest have read. */
export const pruneTombstones: UpkeepTask = {
  async run(db, leads) {
    const found = await db.read((tx) => tx.first(findWork, { now: tx.now }));
    if ((found?.watcher ?? found?.tombstone ?? null) === null || !(await leads())) return longIdleMs;
    await db.write((tx) => changeNode(tx, (node) => prune(tx, node)));
    return 0;
  },
};
