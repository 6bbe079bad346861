import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { partition } from '../../support/groups.js';
import { nothingIsHeld } from '../rules/holds.js';
import { restPacks } from '../rules/packs.js';
import { type BlobTables, isUnstored, statement } from '../tables.js';
import type { Now, Stage } from './stage.js';

const packsAtOnce = 32;
/** A pack that can't be deleted is left for this long, so that it doesn't hold up the rest. */
const retryMs = 60_000;

const due = (db: Kysely<BlobTables>, $: Params<Now>) =>
  db.selectFrom('packs').select('id').where(isUnstored).where('restUntil', '<=', $.now).where(nothingIsHeld(db, $));

/** A writer that comes back after this can no longer confirm its pack. */
const retireDue = statement((db, $: Params<Now>, dialect) =>
  db
    .updateTable('packs')
    .set({ state: 'retired' })
    .where(dialect.amongRows('id', due(db, $).limit(sql.lit(packsAtOnce)).modifyEnd(dialect.lockFree)))
    .returning('id'),
);

const deleteRows = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.deleteFrom('packs').where(dialect.among('id', $.ids)).returning('bytes'),
);

/** Deletes the packs that are empty, or were never confirmed. The store is never listed, so nothing else in it is at risk. */
export const deletePacks: Stage = {
  find: due,

  async run(db, { store }, tally) {
    const ids = (await db.write((tx) => tx.all(retireDue, { now: tx.now }))).map(({ id }) => id);
    const outcomes = await Promise.allSettled(ids.map((id) => store.delete(id)));
    const [deleted, stuck] = partition(ids, (id) => outcomes[ids.indexOf(id)]?.status === 'fulfilled');
    const rows = await db.write((tx) => {
      restPacks(tx, stuck, retryMs);
      return tx.all(deleteRows, { ids: deleted });
    });
    for (const { bytes } of rows) tally.freedBytes += bytes;
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    return ids.length > 0;
  },
};
