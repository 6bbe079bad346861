import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import { encodeRecipe, place, sizeOf, startBlobId } from '../format/recipe.js';
import type { SmallBlob, StoredBlob } from '../messages.js';
import { bulk, type ChunkRow } from '../tables.js';
import { holdReusable, recordChunks } from './chunks.js';
import { keepBlobs } from './keeping.js';
import { addPages } from './recipes.js';
import { type FoundBlob, holdBlobs } from './refs.js';

const insertNew = bulk({ id: 'text', size: 'integer' }, (db, input, $: Params<{ now: number }>) =>
  db
    .insertInto('blobs')
    .columns(['id', 'size', 'createdAt'])
    .expression(sql`select *, ${$.now} from ${input} where true`)
    .onConflict((conflict) => conflict.column('id').doNothing())
    .returning(['seq', 'id', 'size'])
    .$castTo<FoundBlob>(),
);

/** Records whole blobs, all of whose `chunks` have just been stored. */
export async function putSmall(tx: Transaction, caller: Caller, given: SmallBlob[], chunks: ChunkRow[]) {
  const known = new Set(
    (
      await holdReusable(
        tx,
        caller,
        chunks.map(({ id }) => id),
      )
    ).keys(),
  );
  await recordChunks(tx, chunks);

  let next = 0;
  const blobs = given.map(({ chunks: count, keeping }) => {
    next += count;
    const own = chunks.slice(next - count, next);
    const newBytes = sizeOf(own.filter(({ id }) => !known.has(id) && known.add(id)));
    return { id: startBlobId().update(encodeRecipe(own)).digest('hex'), size: sizeOf(own), newBytes, own, keeping };
  });

  const pending = new Map(blobs.map((blob) => [blob.id, blob]));
  const rows = new Map<string, FoundBlob>();
  // A row that stood in the way of the insert may be collected before it is held.
  while (pending.size > 0) {
    const created = await tx.all(insertNew, { rows: [...pending.values()], now: tx.now });
    const pages = created.map(({ seq, id }) => ({ blob: seq, chunks: place(pending.get(id)?.own ?? [], 0) }));
    addPages(
      tx,
      pages.filter((page) => page.chunks.length > 0),
      () => false,
    );

    const held = created.length < pending.size ? (await holdBlobs(tx, [...pending.keys()])).values() : created;
    for (const row of held) if (pending.delete(row.id)) rows.set(row.id, row);
  }

  keepBlobs(
    tx,
    caller,
    blobs.map(({ id, keeping }) => [rows.get(id) as FoundBlob, keeping]),
  );
  return blobs.map(({ id, size, newBytes }): StoredBlob => ({ id, size, newBytes }));
}
