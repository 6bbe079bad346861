import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { type BlobTables, isUnstored, statement } from '../tables.js';
import type { Now, Stage } from './stage.js';

const packsAtOnce = 32;

const due = (db: Kysely<BlobTables>, $: Params<Now>) =>
  db.selectFrom('packs').select('id').where(isUnstored).where('restUntil', '<=', $.now);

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
    await Promise.all(ids.map((id) => store.delete(id)));
    for (const { bytes } of await db.write((tx) => tx.all(deleteRows, { ids }))) tally.freedBytes += bytes;
    return ids.length > 0;
  },
};
