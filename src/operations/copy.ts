import { isBeside } from '../blobs/stores/store.js';
import { Storage } from '../db/storage.js';
import { demand, WaybillError } from '../support/errors.js';
import { copyRows } from './copy-rows.js';
import { readLayout } from './layout.js';
import { fillNewFolder } from './new-folder.js';
import { type Moved, PackMover } from './pack-mover.js';
import type { Place } from './place.js';
import type { ProgressOptions } from './progress.js';

/** Copies a node that nobody has open into an empty place. The target gets all of it, compared, or none. */
export async function copy(source: Place, target: Place, progress: ProgressOptions = {}): Promise<Moved> {
  demand(JSON.stringify(source.target) !== JSON.stringify(target.target), 'FROM and TO are the same place');
  const layout = await readLayout();
  await using from = await Storage.open(source.target, 'sole', layout, true);
  await from.demandSameVersion();
  await from.demandSole();

  async function fill(place: Place): Promise<Moved> {
    await using to = await Storage.open(place.target, 'sole', layout, from.hasAnnex);
    await to.migrate();
    await to.demandSole();
    await demandEmpty(to);
    using packs = await PackMover.open(from.main, source.blobs, place.blobs);

    const rows = await copyRows(from, to, from.tables, true, progress);
    let moved: Omit<Moved, 'rows'>;
    try {
      moved = await packs.move(to.main, true, progress);
      // Whoever has come since is waiting to write what the copy would lack.
      await from.demandSole();
    } catch (error) {
      await packs.undo(from.main).catch(() => {});
      throw error;
    }
    // A commit that fails may have been made, so from here on the packs must stay.
    await to.commit();
    return { rows, ...moved };
  }
  const { file, blobs } = target;
  if (file === undefined) return await fill(target);
  return await fillNewFolder(file, (draft) => fill(blobs && !isBeside(blobs) ? { ...draft, blobs } : draft));
}

async function demandEmpty(storage: Storage): Promise<void> {
  for (const table of storage.volumes.flatMap(({ tables }) => tables)) {
    if ((await storage.countRows([table])) <= table.seededRows) continue;
    throw new WaybillError(
      'ALREADY_EXISTS',
      `The target is not empty: its table ${table.name} has rows. Give another database, or another --schema.`,
    );
  }
}
