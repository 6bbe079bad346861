import type { BulkSession } from '../db/bulk.js';
import { examinerOf } from '../db/examiner.js';
import { migrate } from '../db/migrate.js';
import { openBulk } from '../db/open-bulk.js';
import { demand, WaybillError } from '../support/errors.js';
import { copyRows, countRows } from './copy-rows.js';
import { keepPacks } from './hold.js';
import { demandSameVersion, type Layout, readLayout } from './layout.js';
import { fillNewFolder } from './new-folder.js';
import { PackMover, type PacksMoved } from './pack-mover.js';
import type { Place } from './place.js';
import { note, type Watch } from './watch.js';

/** Copies a node as it is at one instant, while it goes on working, into a new data folder. */
export async function backup(
  source: Place,
  { file }: Place,
  watch: Watch = {},
): Promise<PacksMoved & { rows: number }> {
  demand(file !== undefined, 'A backup goes into a folder. `waybill copy` moves a node to PostgreSQL');
  const layout = await readLayout();
  await using glance = await openBulk(source.target, 'snapshot');
  await demandSameVersion(glance, layout.migrations);
  await glance.close();

  return fillNewFolder(file as string, async (draft) => {
    await using _held = await keepPacks(source.target);
    await using snapshot = await openBulk(source.target, 'snapshot');
    using packs = await PackMover.open(snapshot, source.blobs, draft.blobs);
    await saveSnapshot(snapshot, draft, layout, watch);
    // While it is open, the node's database can reuse no space.
    await snapshot.close();

    await using copy = await openBulk(draft.target, 'sole');
    const moved = await packs.move(copy, false, watch);
    const rows = await countRows(copy, layout.tables);
    await copy.commit();
    return { rows, ...moved };
  });
}

async function saveSnapshot(snapshot: BulkSession, { target, file }: Place, layout: Layout, watch: Watch) {
  await snapshot.cloneTo?.(file as string, (done, total) =>
    note(watch, { name: 'database', unit: 'bytes', done, total }),
  );
  await using copy = await openBulk(target, 'sole');
  if (snapshot.cloneTo) {
    const [damage] = await examinerOf(target, copy).findDamage(layout.tables, false);
    if (damage)
      throw new WaybillError('STORAGE_FAILED', `The database is damaged (${damage}). Run \`waybill doctor\`.`);
  } else {
    await migrate(copy, layout.migrations, true);
    await copyRows(snapshot, copy, layout.tables, false, watch);
  }
  await copy.commit();
}
