import { type Expression, type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength } from '../../support/limits.js';
import { weightOfPack } from '../chunk-store.js';
import { chunksInPacks, moveChunks } from '../rules/chunks.js';
import { restPacks } from '../rules/packs.js';
import { type BlobTables, isSmall, isSparse, statement } from '../tables.js';
import type { Now, Stage } from './stage.js';

/** How long others leave a pack to whoever has begun on it. One that can't be read is tried again this often. */
const restMs = 3_600_000;
/** Small packs are merged once there are this many. */
const manyPacks = 64;

type OfPacks = Params<{ ids: string[] }>;

/** It asks the chunks themselves, so a wrong count can't cause a deletion. */
const retireEmpty = statement((db, $: OfPacks, dialect) => {
  const chunk = db.selectFrom('chunks').select('id').where(sql<boolean>`pack = packs.id`).limit(sql.lit(1));
  return db
    .updateTable('packs')
    .set({ state: 'retired', restUntil: 0 })
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`${chunk} is null`);
});

export const wakeSparsePacks = statement((db) =>
  db.updateTable('packs').set({ restUntil: 0 }).where(isSparse).where('restUntil', '>', 0),
);

/** Copies the live chunks of packs of one `kind` into a new pack, once there are `least` of them. */
function repackWhere(kind: Expression<boolean>, least: number): Stage {
  const due = (db: Kysely<BlobTables>, $: Params<Now>) =>
    db.selectFrom('packs').where(kind).where('restUntil', '<=', $.now);
  const lockDue = statement((db, $: Params<Now>, dialect) =>
    due(db, $).select(['id', 'bytes', 'chunks', 'live']).limit(sql.lit(manyPacks)).modifyEnd(dialect.lockFree),
  );

  async function claim(tx: Transaction): Promise<string[]> {
    const packs = await tx.all(lockDue, { now: tx.now });
    if (packs.length < least) return [];
    packs.length = batchLength(packs, ({ bytes, chunks, live }) => weightOfPack(live, (chunks * live) / bytes));
    const ids = packs.map(({ id }) => id);
    restPacks(tx, ids, restMs);
    return ids;
  }

  return {
    find: (db, $) =>
      due(db, $)
        .select('id')
        .offset(sql.lit(least - 1)),

    async run(db, chunkStore, tally) {
      const ids = await db.write(claim);
      if (ids.length === 0) return false;
      const rows = await db.read((tx) => chunksInPacks(tx, ids));
      let parcel = await chunkStore.fetch(rows);
      // A damaged chunk stays where it is, and keeps its pack.
      const damaged = new Set(parcel.damaged);
      const sound = rows.filter((row) => !damaged.has(row));
      if (damaged.size > 0) parcel = await chunkStore.fetch(sound);

      if (sound.length > 0 && parcel.damaged.length === 0) {
        await chunkStore.put(parcel, (tx, copies) => moveChunks(tx, sound, copies));
        tally.freedBytes -= parcel.data.length;
      }
      await db.write((tx) => tx.run(retireEmpty, { ids }));
      return true;
    },
  };
}

export const repackSparsePacks = repackWhere(isSparse, 1);
export const mergeSmallPacks = repackWhere(isSmall, manyPacks);
