import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { decodeRecipe, encodeRecipe, type PlacedChunk, sizeOf, startBlobId } from '../format/recipe.js';
import { bulk, statement } from '../tables.js';

/** A run of one blob's chunks. */
export interface Page {
  blob: number;
  chunks: PlacedChunk[];
}

const pagesAtOnce = 16;

const insertPages = bulk({ blob: 'integer', offset: 'integer', size: 'integer', recipe: 'bytes?' }, (db, input) =>
  db.insertInto('blobRecipes').columns(['blob', 'offset', 'size', 'recipe']).expression(sql`select * from ${input}`),
);

const selectPages = statement((db, $: Params<{ blob: number; from: number; to: number }>) => {
  const pages = db.selectFrom('blobRecipes').where('blob', '=', $.blob);
  const covering = pages.select('offset').where('offset', '<=', $.from).orderBy('offset', 'desc').limit(sql.lit(1));
  return pages
    .select(['offset', 'size', 'recipe'])
    .where('offset', '>=', sql<number>`coalesce(${covering}, 0)`)
    .where('offset', '<', $.to)
    .orderBy('offset')
    .limit(sql.lit(pagesAtOnce));
});

const countPages = statement((db, $: Params<{ blob: number }>) =>
  db.selectFrom('blobRecipes').select(db.fn.countAll<number>().as('count')).where('blob', '=', $.blob),
);

/** Stores pages, none of them empty. */
export function addPages(tx: Transaction, pages: Page[]): void {
  const rows = pages.map(({ blob, chunks }) => {
    return { blob, offset: (chunks[0] as PlacedChunk).offset, size: sizeOf(chunks), recipe: encodeRecipe(chunks) };
  });
  tx.run(insertPages, { rows });
}

/** The next few pages that reach past `from` and start before `to`. */
export async function readPages(tx: Transaction, blob: number, from: number, to = Number.MAX_SAFE_INTEGER) {
  return (await tx.all(selectPages, { blob, from, to })).filter(({ offset, size }) => offset + size > from);
}

/** The next few pages' chunks that end after `from` and start before `to`. */
export async function readChunks(tx: Transaction, blob: number, from: number, to = Number.MAX_SAFE_INTEGER) {
  const chunks = (await readPages(tx, blob, from, to)).flatMap(decodeRecipe);
  return chunks.filter(({ offset, size }) => offset + size > from && offset < to);
}

/** All the chunks that start at `from` or later, and before `to`. */
export async function readStarting(tx: Transaction, blob: number, from: number, to: number): Promise<PlacedChunk[]> {
  const all: PlacedChunk[] = [];
  for (let next = from; next < to;) {
    const chunks = await readChunks(tx, blob, next, to);
    const last = chunks.at(-1);
    if (!last) break;
    all.push(...chunks.filter(({ offset }) => offset >= from));
    next = last.offset + last.size;
  }
  return all;
}

/** A blob's size by its pages, if they join up and are the recipe of `id`. */
export async function measure(tx: Transaction, blob: number, id: string): Promise<number | undefined> {
  const hash = startBlobId();
  let size = 0;
  for (let left = (await tx.first(countPages, { blob }))?.count ?? 0; left > 0;) {
    const pages = await readPages(tx, blob, size);
    if (pages.length === 0) return undefined;
    for (const page of pages) {
      if (page.offset !== size) return undefined;
      hash.update(page.recipe);
      size += page.size;
      left--;
    }
  }
  return hash.digest('hex') === id ? size : undefined;
}
