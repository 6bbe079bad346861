import { examinerOf } from '../db/examiner.js';
import { Storage } from '../db/storage.js';
import { WaybillError } from '../support/errors.js';
import { copyRows } from './copy-rows.js';
import { keepPacks } from './keep-packs.js';
import { readLayout } from './layout.js';
import { fillNewFolder } from './new-folder.js';
import { type Moved, PackMover } from './pack-mover.js';
import type { Place } from './place.js';
import { type ProgressOptions, reportProgress } from './progress.js';

export interface BackupOptions extends ProgressOptions {
  /** Take the reports that wait in the shuffler too, though the backup then keeps them past their disposal. */
  reports?: boolean;
}

/** Copies a node as it is at one instant, while it goes on working, into a new data folder. */
export async function backup(source: Place, { file }: Place, options: BackupOptions = {}): Promise<Moved> {
  if (file === undefined) {
    throw new WaybillError(
      'INVALID_ARGUMENT',
      'A backup goes into a folder. `waybill copy` moves a node to PostgreSQL.',
    );
  }
  const layout = await readLayout();
  const takeSnapshot = () => Storage.open(source.target, 'snapshot', layout, options.reports ?? false);
  // The hold must come before the snapshot, and must be put in nothing but a node of this version.
  await using glance = await takeSnapshot();
  await glance.demandSameVersion();
  await glance.close();

  return await fillNewFolder(file, async (draft) => {
    await using _held = await keepPacks(source.target);
    await using snapshot = await takeSnapshot();
    using packs = await PackMover.open(snapshot.main, source.blobs, draft.blobs);

    const onProgress = (done: number, total: number) =>
      reportProgress(options, { name: 'database', unit: 'bytes', done, total });
    await snapshot.main.cloneTo?.(draft.file as string, onProgress);
    const cloned = snapshot.main.cloneTo ? layout.main.tables : [];
    await using copy = await Storage.open(draft.target, 'sole', layout, snapshot.hasAnnex);
    await copy.migrate();
    const rest = snapshot.tables.filter((table) => !cloned.includes(table));
    await copyRows(snapshot, copy, rest, false, options);
    // While it is open, the node's database can reuse no space.
    await snapshot.close();

    // Pages are cloned unread.
    const [damage] = cloned.length > 0 ? await examinerOf(draft.target, copy.main).findDamage(cloned, false) : [];
    if (damage)
      throw new WaybillError('STORAGE_FAILED', `The database is damaged (${damage}). Run \`waybill doctor\`.`);

    const moved = await packs.move(copy.main, false, options);
    const rows = await copy.countRows();
    await copy.commit();
    return { rows, ...moved };
  });
}
