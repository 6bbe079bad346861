import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { demand } from '../../support/errors.js';
import { partition } from '../../support/groups.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { lapsedUploadError } from '../errors.js';
import { encodeRecipe, place, sizeOf } from '../format/recipe.js';
import type { FinishRequest, OfferRequest } from '../messages.js';
import { type ChunkRow, type Holding, statement } from '../tables.js';
import { holdReusable, markChunks, recordChunks } from './chunks.js';
import { inherit, unseat } from './healing.js';
import { holdings, holdingsOf, wants, wantsAny } from './holdings.js';
import { findBlob, keepBlob, keepBlobs, lend } from './keeping.js';
import { addPages, measure, readPages, readStarting } from './recipes.js';
import { addRefs, dropRef, holdBlobs } from './refs.js';

// An upload is a blob without an id yet. Its holdings keep its chunks, both those that it has sent and
// those that it reuses, and a loan to its owner keeps it.

const upsertUpload = statement((db, $: Params<{ id: string; now: number }>) =>
  db
    .insertInto('blobs')
    .values({ id: $.id, createdAt: $.now })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ createdAt: $.now }))
    .returning('seq'),
);

const lockUpload = statement((db, $: Params<{ id: string }>, dialect) =>
  db.selectFrom('blobs').select('seq').where('id', '=', $.id).modifyEnd(dialect.lock),
);

const selectUpload = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('blobs').select('seq').where('id', '=', $.id),
);

const publish = statement((db, $: Params<{ seq: number; id: string; size: number; now: number }>) =>
  db.updateTable('blobs').set({ id: $.id, size: $.size, createdAt: $.now }).where('seq', '=', $.seq),
);

async function requireUpload(tx: Transaction, caller: Caller, upload: string): Promise<number> {
  const found = await tx.first(lockUpload, { id: scoped(caller.name, upload) });
  if (!found) throw lapsedUploadError();
  return found.seq;
}

/** The chunks that an upload has listed so far, and that start in a range. */
export async function listedIn(tx: Transaction, caller: Caller, upload: string, from: number, to: number) {
  const found = await tx.first(selectUpload, { id: scoped(caller.name, upload) });
  return found ? readStarting(tx, found.seq, from, to) : [];
}

/** Adds a page to an upload. Of the chunks that first occur in it, gives those to be sent and those to be reused. */
export async function offer(tx: Transaction, caller: Caller, { upload, offset, chunks }: OfferRequest) {
  const ids = [...new Set(chunks.map(({ id }) => id))];
  const end = offset + sizeOf(chunks);
  const { seq: blob } = (await tx.first(upsertUpload, { id: scoped(caller.name, upload), now: tx.now })) as {
    seq: number;
  };
  addRefs(tx, [lend(tx, caller, upload, { seq: blob, id: '' })]);

  const [[earlier], reusable, held, wanted] = await Promise.all([
    readPages(tx, blob, offset, end),
    holdReusable(tx, caller, ids),
    holdings.find(tx, blob, ids),
    wants.find(tx, blob, ids),
  ]);
  const page = { blob, chunks: place(chunks, offset) };
  if (!earlier) addPages(tx, [page]);
  else {
    const repeated = earlier.offset === offset && encodeRecipe(chunks).equals(earlier.recipe);
    demand(repeated, 'These chunks overlap others of the same upload');
  }

  const unlisted = new Set(ids).difference(chunksOf([...held, ...wanted]));
  const fresh = holdingsOf(page).filter(({ chunk }) => unlisted.delete(chunk));
  const [present, absent] = partition(fresh, ({ chunk }) => reusable.has(chunk));
  holdings.add(tx, present);
  wants.add(tx, absent);

  const firsts = chunksOf([...held, ...wanted, ...fresh].filter((row) => row.offset >= offset && row.offset < end));
  const awaited = chunksOf(wanted);
  const [lacking, reused] = partition([...firsts], (id) => awaited.has(id) || !reusable.has(id));
  return { lacking, reused: reused.map((id) => reusable.get(id) as ChunkRow) };
}

/** Makes an upload wait for chunks that it meant to reuse, and that have turned out to be damaged. */
export async function wantAgain(tx: Transaction, caller: Caller, upload: string, damaged: ChunkRow[]) {
  const blob = await requireUpload(tx, caller, upload);
  const ids = damaged.map(({ id }) => id);
  await markChunks(tx, damaged, true);
  wants.add(tx, await holdings.find(tx, blob, ids));
}

/** Records the chunks that an upload has listed. Any others stay dead space in their pack. */
export async function supply(tx: Transaction, caller: Caller, upload: string, chunks: ChunkRow[]): Promise<void> {
  const blob = await requireUpload(tx, caller, upload);
  const ids = chunks.map(({ id }) => id);
  const [held, wanted] = await Promise.all([holdings.find(tx, blob, ids), wants.find(tx, blob, ids)]);
  const listed = chunksOf([...held, ...wanted]);
  await recordChunks(
    tx,
    chunks.filter(({ id }) => listed.has(id)),
  );
  wants.drop(tx, blob, ids);
  holdings.add(tx, wanted);
}

function chunksOf(rows: Holding[]): Set<string> {
  return new Set(rows.map(({ chunk }) => chunk));
}

export async function finish(tx: Transaction, caller: Caller, { upload, id, keeping }: FinishRequest): Promise<void> {
  const seq = (await tx.first(lockUpload, { id: scoped(caller.name, upload) }))?.seq;
  if (seq === undefined) {
    // It is a repeat, if the first call has left the blob.
    if (!(await findBlob(tx, caller, id))) throw lapsedUploadError();
    return void (await keepBlob(tx, caller, id, keeping));
  }

  const size = (await wantsAny(tx, seq)) ? undefined : await measure(tx, seq, id);
  if (size === undefined) throw lapsedUploadError();

  const twin = (await holdBlobs(tx, [id])).get(id);
  const redundant = twin !== undefined && (await measure(tx, twin.seq, id)) === twin.size;
  if (twin && !redundant) inherit(tx, unseat(tx, twin.seq), seq);
  if (!redundant) tx.run(publish, { seq, id, size, now: tx.now });
  keepBlobs(tx, caller, [[redundant ? twin : { seq, id, size }, keeping]]);
  await dropRef(tx, lend(tx, caller, upload, { seq, id: '' }));
}
