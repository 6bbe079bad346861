import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../db/database.js';
import { abortError } from '../support/errors.js';
import { partition } from '../support/groups.js';
import { inParallel } from '../support/in-parallel.js';
import { pages } from '../support/pages.js';
import { application } from '../support/service.js';
import type { ChunkStore } from './chunk-store.js';
import { decodeRecipe, sizeOf, startBlobId } from './format/recipe.js';
import type { VerifyResponse } from './messages.js';
import { pageOfBlobs } from './rules/catalog.js';
import { findChunks, markChunks } from './rules/chunks.js';
import { findBlob } from './rules/keeping.js';
import { readPages } from './rules/recipes.js';
import type { FoundBlob } from './rules/refs.js';
import { type StoredPack, storedPacks } from './stored-packs.js';
import type { ChunkThreads } from './threads/chunk-threads.js';

const packsAtOnce = 4;

/** Checks each chunk once, however many blobs hold it, and then each blob against what was found. */
export async function verify(
  db: Database,
  chunkStore: ChunkStore,
  chunkThreads: ChunkThreads,
  signal: AbortSignal,
): Promise<VerifyResponse> {
  const report = { blobs: 0, chunks: 0, damaged: [] as string[] };

  async function checkPack({ chunks: rows }: StoredPack): Promise<void> {
    if (signal.aborted) throw abortError(signal);
    const { data, chunks } = await chunkStore.fetch(rows);
    const bad = new Set((await chunkThreads.run('check', sizeOf(rows), { data, chunks })).bad);
    const [damaged, healed] = partition(
      rows.filter((row) => bad.has(row.id) !== (row.damaged === 1)),
      (row) => bad.has(row.id),
    );
    if (damaged.length > 0) await db.write((tx) => markChunks(tx, damaged, true));
    if (healed.length > 0) await db.write((tx) => markChunks(tx, healed, false));
    report.chunks += rows.length;
  }

  await inParallel(storedPacks(db), packsAtOnce, checkPack);

  for await (const blobs of pages<FoundBlob>((last) => db.read((tx) => pageOfBlobs(tx, last?.id ?? '')))) {
    for (const blob of blobs) {
      if (signal.aborted) throw abortError(signal);
      const whole = await isWhole(db, blob);
      // One that has been deleted may be half taken apart.
      if ((await db.read((tx) => findBlob(tx, application, blob.id)))?.seq !== blob.seq) continue;
      report.blobs++;
      if (!whole) report.damaged.push(blob.id);
    }
  }
  return report;
}

async function isWhole(db: Database, { seq, id, size }: FoundBlob): Promise<boolean> {
  const hash = startBlobId();
  for (let offset = 0; offset < size;) {
    await nextTurn();
    const { recipes, sound } = await db.read(async (tx) => {
      const recipes = await readPages(tx, seq, offset);
      const chunks = recipes.flatMap(decodeRecipe);
      const rows = await findChunks(
        tx,
        chunks.map((chunk) => chunk.id),
      );
      return { recipes, sound: chunks.every((chunk) => rows.get(chunk.id)?.damaged === 0) };
    });
    if (!sound || recipes[0]?.offset !== offset) return false;
    for (const { recipe } of recipes) hash.update(recipe);
    offset += sizeOf(recipes);
  }
  return hash.digest('hex') === id;
}
