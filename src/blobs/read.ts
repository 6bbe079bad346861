import type { Database } from '../db/database.js';
import type { Params } from '../db/statement.js';
import type { Transaction } from '../db/transaction.js';
import type { Caller } from '../support/service.js';
import type { ChunkStore } from './chunk-store.js';
import { damagedError } from './errors.js';
import type { PlacedChunk } from './format/recipe.js';
import type { EncodedChunk, ReadBlobRequest, ReadBlobResponse } from './messages.js';
import { findChunks, markChunks } from './rules/chunks.js';
import { requireBlob } from './rules/keeping.js';
import { readChunks } from './rules/recipes.js';
import { statement } from './tables.js';

/** A blob that is read all the time costs no more than one write in this long. */
const accessGrainMs = 1000;

const touch = statement((db, $: Params<{ blobs: number[]; now: number }>, dialect) => {
  const free = db.selectFrom('blobs').select('seq').where(dialect.among('seq', $.blobs)).modifyEnd(dialect.lockFree);
  return db.updateTable('blobs').set({ accessedAt: $.now }).where(dialect.amongRows('seq', free));
});

async function noteAccess(tx: Transaction, blobs: number[]): Promise<undefined> {
  tx.run(touch, { blobs, now: tx.now });
}

export async function readBlob(db: Database, chunkStore: ChunkStore, caller: Caller, request: ReadBlobRequest) {
  for (let lastSeen = ''; ;) {
    const { blob, wanted, rows, stale } = await db.read((tx) => locate(tx, caller, request));
    const { data, chunks, damaged } = await chunkStore.fetch(rows.values(), { hashed: !request.doubted });
    if (damaged.length === 0) {
      // A full disk must not stop reads.
      if (stale) db.writeMerged(noteAccess, blob.seq).catch(() => {});
      const byId = new Map(chunks.map((chunk) => [chunk.id, chunk]));
      const parcel = { data, chunks: wanted.map(({ id }) => byId.get(id) as EncodedChunk) };
      return { id: blob.id, size: blob.size, offset: wanted[0]?.offset ?? 0, parcel } satisfies ReadBlobResponse;
    }

    // Their pack may have been repacked and deleted since. It is damage only if they are still said to be there.
    const seen = damaged.map(({ pack }) => pack).join();
    if (seen === lastSeen) {
      await db.write((tx) => markChunks(tx, damaged, true)).catch(() => {});
      throw damagedError(blob.id);
    }
    lastSeen = seen;
  }
}

async function locate(tx: Transaction, caller: Caller, { blob: idOrName, offset, length, first }: ReadBlobRequest) {
  const blob = await requireBlob(tx, caller, idOrName);
  const end = Math.min(offset + length, blob.size);
  const covering: PlacedChunk[] = [];
  for (let from = offset; from < end;) {
    const chunks = await readChunks(tx, blob.seq, from, end);
    if (chunks.length === 0) throw damagedError(blob.id);
    for (const chunk of chunks) {
      if (chunk.offset > from) throw damagedError(blob.id);
      covering.push(chunk);
      from = chunk.offset + chunk.size;
    }
  }

  const wanted = covering.filter((chunk) => first || chunk.offset >= offset);
  const rows = await findChunks(
    tx,
    wanted.map(({ id }) => id),
  );
  if (wanted.some(({ id, size }) => rows.get(id)?.size !== size)) throw damagedError(blob.id);
  return { blob, wanted, rows, stale: tx.now - (blob.accessedAt ?? 0) >= accessGrainMs };
}
