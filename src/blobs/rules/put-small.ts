import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import { encodeRecipe, place, sizeOf, startBlobId } from '../format/recipe.js';
import type { SmallBlob, StoredBlob } from '../messages.js';
import { bulk, type ChunkRow } from '../tables.js';
import { findChunks, recordChunks, reusable } from './chunks.js';
import { inherit, unseat } from './healing.js';
import { holdings, holdingsOf } from './holdings.js';
import { keepBlobs } from './keeping.js';
import { addPages, measure } from './recipes.js';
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
  // Without a lock: two puts that shared one would each wait for the other in `recordChunks`.
  const stored = await findChunks(
    tx,
    chunks.map(({ id }) => id),
  );
  const known = new Set((await reusable(tx, caller, [...stored.values()])).keys());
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
  const unseated = new Map<string, number>();
  const settle = (row: FoundBlob) => pending.delete(row.id) && rows.set(row.id, row);
  // A row that stood in the way of the insert may be collected before it is held.
  while (pending.size > 0) {
    const created = await tx.all(insertNew, { rows: [...pending.values()], now: tx.now });
    const pages = created.map(({ seq, id }) => ({ blob: seq, chunks: place(pending.get(id)?.own ?? [], 0) }));
    addPages(
      tx,
      pages.filter((page) => page.chunks.length > 0),
    );
    holdings.add(tx, pages.flatMap(holdingsOf));

    for (const row of created) {
      if (unseated.has(row.id)) inherit(tx, unseated.get(row.id) as number, row.seq);
      settle(row);
    }

    const twins = pending.size > 0 ? [...(await holdBlobs(tx, [...pending.keys()])).values()] : [];
    const sizes = await Promise.all(twins.map(({ seq, id }) => measure(tx, seq, id)));
    for (const [index, twin] of twins.entries()) {
      if (sizes[index] === twin.size) settle(twin);
      else unseated.set(twin.id, unseat(tx, twin.seq));
    }
  }

  keepBlobs(
    tx,
    caller,
    blobs.map(({ id, keeping }) => [rows.get(id) as FoundBlob, keeping]),
  );
  return blobs.map(({ id, size, newBytes }): StoredBlob => ({ id, size, newBytes }));
}
