import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength } from '../../support/limits.js';
import { weightOfPack } from '../chunk-store.js';
import { decodeRecipe, entryBytes } from '../format/recipe.js';
import { deleteUnheldChunks } from '../rules/chunks.js';
import { holdings, wants } from '../rules/holdings.js';
import { type BlobTables, isCondemned, statement } from '../tables.js';
import type { Stage } from './stage.js';

const pagesAtOnce = 250;

type OfBlobs = Params<{ blobs: number[] }>;

const condemned = (db: Kysely<BlobTables>) => db.selectFrom('blobs').select('seq').where(isCondemned);

const lockCondemned = statement((db, _, dialect) =>
  condemned(db).limit(sql.lit(pagesAtOnce)).modifyEnd(dialect.lockFree),
);

const selectPages = statement((db, $: OfBlobs, dialect) =>
  db
    .selectFrom('blobRecipes')
    .select(['blob', 'offset', 'recipe'])
    .where(dialect.among('blob', $.blobs))
    .limit(sql.lit(pagesAtOnce)),
);

const deletePage = statement((db, $: Params<{ blob: number; offset: number }>) =>
  db.deleteFrom('blobRecipes').where('blob', '=', $.blob).where('offset', '=', $.offset),
);

const deleteBare = statement((db, $: OfBlobs, dialect) => {
  const page = db.selectFrom('blobRecipes').select('blob').where(sql<boolean>`blob = blobs.seq`).limit(sql.lit(1));
  return db.deleteFrom('blobs').where(dialect.among('seq', $.blobs)).where(sql<boolean>`${page} is null`);
});

async function dismantle(tx: Transaction): Promise<boolean> {
  const blobs = (await tx.all(lockCondemned, {})).map(({ seq }) => seq);
  const pages = await tx.all(selectPages, { blobs });
  pages.length = batchLength(pages, ({ recipe }) => weightOfPack(0, recipe.length / entryBytes));

  const freed = pages.flatMap((page) => {
    const ids = decodeRecipe(page).map(({ id }) => id);
    for (const list of [holdings, wants]) list.drop(tx, page.blob, ids);
    tx.run(deletePage, page);
    return ids;
  });
  await deleteUnheldChunks(tx, freed);
  tx.run(deleteBare, { blobs });
  return blobs.length > 0;
}

/** Deletes the rows of condemned blobs, and of the chunks that no other blob holds. */
export const dismantleBlobs: Stage = { find: condemned, run: (db) => db.write(dismantle) };
