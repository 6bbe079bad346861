import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { UpkeepTask } from '../../db/upkeep.js';
import { whenDue } from '../../db/when-due.js';
import { changeNode } from '../rules/node.js';
import { pageOfEntries } from '../rules/read.js';
import type { Scopes } from '../rules/scopes.js';
import { contentOf, findOld, storeEntries } from '../rules/store.js';
import { canExpire, statement, topics } from '../tables.js';

const selectNext = statement((db) =>
  db.selectFrom('entries').select('expiresAt as at').where(canExpire).orderBy('expiresAt').limit(sql.lit(1)),
);

const selectExpired = statement((db, $: Params<{ now: number }>) =>
  pageOfEntries(db).where(canExpire).where('expiresAt', '<=', $.now),
);

/** Turns expired entries into tombstones. They keep their stamps, so every node can do it by itself. */
export function expireEntries(scopes: Scopes): UpkeepTask {
  return whenDue(topics.expiring, selectNext, (tx) =>
    changeNode(tx, async (node) => {
      const expired = await tx.all(selectExpired, { now: tx.now });
      const tombstones = expired.map((entry) => ({ ...entry, ...contentOf({}), ttlMs: null }));
      const olds = await findOld(tx, expired);
      await storeEntries({ tx, node, scopes }, tombstones, [...olds.values()]);
      return expired.length;
    }),
  );
}
