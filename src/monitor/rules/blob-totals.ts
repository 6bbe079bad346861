import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import { statement } from '../../blobs/tables.js';
import type { Database } from '../../db/database.js';
import type { Params, Statement } from '../../db/statement.js';
import type { BlobTotals } from '../messages.js';

const sliceRows = sql.lit(5000);
/** An answer is given again for this many times as long as it took, so that watching costs a large store little. */
const restFactor = 20;

interface Sums<Key> {
  last: Key | null;
  count: number;
  bytes: number | null;
  stored?: number | null;
}

const sumBlobs = statement((db, $: Params<{ after: number }>) => {
  // An upload has no size yet, and a blob that is being taken apart has no id.
  const size = sql<number | null>`case when id is not null then size end`.as('size');
  const slice = db.selectFrom('blobs').select(['seq', size]).where('seq', '>', $.after).orderBy('seq').limit(sliceRows);
  return db
    .selectFrom(slice.as('slice'))
    .select(({ fn }) => [
      fn.max<number>('seq').as('last'),
      fn.count<number>('size').as('count'),
      fn.sum<number>('size').as('bytes'),
    ]);
});

const sumChunks = statement((db, $: Params<{ after: string }>) => {
  const slice = db.selectFrom('chunks').select(['id', 'size', 'length']).where('id', '>', $.after).orderBy('id');
  return db
    .selectFrom(slice.limit(sliceRows).as('slice'))
    .select(({ fn }) => [
      fn.max<string>('id').as('last'),
      fn.countAll<number>().as('count'),
      fn.sum<number>('size').as('bytes'),
      fn.sum<number>('length').as('stored'),
    ]);
});

/** Running totals would make every put share a row. So they are added up on demand, a slice at a time. */
export function blobTotalsOf(db: Database): () => Promise<BlobTotals> {
  let totals: Promise<BlobTotals>;
  let freshUntil = 0;

  async function addUp(): Promise<BlobTotals> {
    const startedAt = performance.now();
    freshUntil = Infinity;
    try {
      const [blobs, chunks] = [await sumSlices(db, sumBlobs, 0), await sumSlices(db, sumChunks, '')];
      const { count, bytes } = blobs;
      return { blobs: count, bytes, chunks: chunks.count, uniqueBytes: chunks.bytes, storedBytes: chunks.stored };
    } finally {
      freshUntil = startedAt + (performance.now() - startedAt) * restFactor;
    }
  }

  return () => {
    if (performance.now() > freshUntil) totals = addUp();
    return totals;
  };
}

async function sumSlices<Key>(db: Database, sumSlice: Statement<{ after: Key }, Sums<Key>>, first: Key) {
  const total = { count: 0, bytes: 0, stored: 0 };
  for (let after = first; ; await nextTurn()) {
    const sums = await db.read((tx) => tx.first(sumSlice, { after }));
    if (!sums || sums.last === null) return total;
    total.count += sums.count;
    total.bytes += sums.bytes ?? 0;
    total.stored += sums.stored ?? 0;
    after = sums.last;
  }
}
