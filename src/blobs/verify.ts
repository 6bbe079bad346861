import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Database } from '../db/database.js';
import type { Params } from '../db/statement.js';
import { abortError } from '../support/errors.js';
import { partition } from '../support/groups.js';
import { application } from '../support/service.js';
import type { Depot } from './depot.js';
import { decodeRecipe, sizeOf, startBlobId } from './format/recipe.js';
import type { VerifyResponse } from './messages.js';
import type { Mill } from './mill/mill.js';
import { pageOfBlobs } from './rules/catalog.js';
import { chunkColumns, findChunks, markChunks } from './rules/chunks.js';
import { findBlob } from './rules/keeping.js';
import { readPages } from './rules/recipes.js';
import type { FoundBlob } from './rules/refs.js';
import { statement } from './tables.js';

const selectPacks = statement((db, $: Params<{ after: string }>) =>
  db.selectFrom('packs').select('id').where('id', '>', $.after).orderBy('id').limit(sql.lit(4)),
);

const selectOfPack = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('chunks').select(chunkColumns).where('pack', '=', $.id),
);

/** Checks each chunk once, however many blobs hold it, and then each blob against what was found. */
export async function verify(db: Database, depot: Depot, mill: Mill, signal: AbortSignal): Promise<VerifyResponse> {
  const report = { blobs: 0, chunks: 0, damaged: [] as string[] };

  async function checkPack(pack: { id: string }): Promise<void> {
    const rows = await db.read((tx) => tx.all(selectOfPack, pack));
    const { data, chunks } = await depot.fetch(rows);
    const bad = new Set((await mill.run('check', sizeOf(rows), { data, chunks })).bad);
    const [damaged, healed] = partition(
      rows.filter((row) => bad.has(row.id) !== (row.damaged === 1)),
      (row) => bad.has(row.id),
    );
    if (damaged.length > 0) await db.write((tx) => markChunks(tx, damaged, true));
    if (healed.length > 0) await db.write((tx) => markChunks(tx, healed, false));
    report.chunks += rows.length;
  }

  for (let after: string | undefined = '00000000-0000-0000-0000-000000000000'; after; ) {
    if (signal.aborted) throw abortError(signal);
    const from: { after: string } = { after };
    const packs = await db.read((tx) => tx.all(selectPacks, from));
    await Promise.all(packs.map(checkPack));
    after = packs.at(-1)?.id;
  }

  for (let afterId: string | undefined = ''; afterId !== undefined; ) {
    const from: string = afterId;
    const blobs = await db.read((tx) => pageOfBlobs(tx, from));
    for (const blob of blobs) {
      if (signal.aborted) throw abortError(signal);
      const whole = await isWhole(db, blob);
      // One that has been deleted may be half taken apart.
      if ((await db.read((tx) => findBlob(tx, application, blob.id)))?.seq !== blob.seq) continue;
      report.blobs++;
      if (!whole) report.damaged.push(blob.id);
    }
    afterId = blobs.at(-1)?.id;
  }
  return report;
}

async function isWhole(db: Database, { seq, id, size }: FoundBlob): Promise<boolean> {
  const hash = startBlobId();
  for (let offset = 0; offset < size; ) {
    await nextTurn();
    const { pages, sound } = await db.read(async (tx) => {
      const pages = await readPages(tx, seq, offset);
      const chunks = pages.flatMap(decodeRecipe);
      const rows = await findChunks(
        tx,
        chunks.map((chunk) => chunk.id),
      );
      return { pages, sound: chunks.every((chunk) => rows.get(chunk.id)?.damaged === 0) };
    });
    if (!sound || pages[0]?.offset !== offset) return false;
    for (const page of pages) hash.update(page.recipe);
    offset += sizeOf(pages);
  }
  return hash.digest('hex') === id;
}
