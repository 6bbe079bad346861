import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { ticksPerMs } from '../stamps.js';
import { hasExpired, statement } from '../tables.js';
import { changeNode } from './node.js';
import { pageOfEntries, withValues } from './read.js';
import type { Scopes } from './scopes.js';
import { eraseTombstones, storeEntries, type Writing } from './store.js';
import { nextStamp } from './write.js';

/** Room above the highest stamp that a peer can move the clock to, for the writes that follow it. */
const slackMs = 1000;

const selectFuture = statement((db, $: Params<{ after: number }>) =>
  pageOfEntries(db).where('stamp', '>', $.after).where(sql<boolean>`stamp > floor + 1`).orderBy('stamp'),
);

const selectPremature = statement((db, $: Params<{ after: number; trusted: number }>) =>
  pageOfEntries(db)
    .where(hasExpired)
    .where('expiresAt', '>', $.after)
    .where(sql<boolean>`(floor is null or stamp + 0 <= ${$.trusted})`),
);

/** The rest were never shared, so nothing can replace them. They become plain deletes. */
const keepUnshared = statement((db, $: Params<{ after: number }>) =>
  db.updateTable('entries').set({ expiresAt: null }).where(hasExpired).where('expiresAt', '>', $.after),
);

const selectNewest = statement((db, $: Params<{ limit: number }>) =>
  db.selectFrom('entries').select('stamp').where('stamp', '<=', $.limit).orderBy('stamp', 'desc').limit(sql.lit(1)),
);

/**
 * Takes a peer's word for the wall clock, since a node alone can't tell a clock that was mended from one
 * that was set back. It restamps, in order, the writes that are then in the future and have never left, and
 * lets writes leave for a while. It stops as soon as the clock is no longer `isConfirmed`: it may jump at any time.
 */
export async function confirmClock(
  db: Database,
  scopes: Scopes,
  maxSkewMs: number,
  isConfirmed: (now: number) => boolean,
): Promise<void> {
  const step = (tx: Transaction) =>
    !isConfirmed(tx.now) || changeNode(tx, (node) => trustOrRestamp({ tx, node, scopes }, maxSkewMs));
  while (!(await db.write(step)));
}

async function trustOrRestamp(writing: Writing, maxSkewMs: number): Promise<boolean> {
  const { tx, node } = writing;
  const limit = (tx.now + maxSkewMs + slackMs) * ticksPerMs;
  node.linked = 1;
  if (node.clock > limit)
    node.clock = (await tx.first(selectNewest, { limit: limit - slackMs * ticksPerMs }))?.stamp ?? 0;

  const future = await withValues(tx, await tx.all(selectFuture, { after: Math.max(limit, node.trusted) }));
  const restamped = future.map((entry) => {
    const { floor, expiresAt, ttlMs } = entry;
    const stamp = nextStamp(writing, floor ?? 0);
    return { ...entry, stamp, expiresAt: expiresAt && Math.min(expiresAt, tx.now + (ttlMs ?? 0)) };
  });
  await storeEntries(writing, restamped, future);
  if (future.length > 0) return false;

  // A clock that was ahead has made these expire early, and peers may still have their values.
  const premature = await tx.all(selectPremature, { after: tx.now + maxSkewMs, trusted: node.trusted });
  if (premature.length > 0) return eraseTombstones(writing, premature).then(() => false);

  tx.run(keepUnshared, { after: tx.now + maxSkewMs });
  const newest = (await tx.first(selectNewest, { limit }))?.stamp ?? 0;
  node.trusted = Math.max(node.trusted, newest, (tx.now + Math.floor(maxSkewMs / 2)) * ticksPerMs);
  return true;
}
