import type { BulkSession, Table } from '../db/bulk.js';
import { migrate } from '../db/migrate.js';
import { openBulk } from '../db/open-bulk.js';
import { demand, WaybillError } from '../support/errors.js';
import { copyRows } from './copy-rows.js';
import { demandSameVersion, readLayout } from './layout.js';
import { fillNewFolder } from './new-folder.js';
import { PackMover, type PacksMoved } from './pack-mover.js';
import type { Place } from './place.js';
import type { Watch } from './watch.js';

/** Copies a node that nobody has open into an empty place. The target gets all of it, compared, or none. */
export async function copy(source: Place, target: Place, watch: Watch = {}): Promise<PacksMoved & { rows: number }> {
  demand(JSON.stringify(source.target) !== JSON.stringify(target.target), 'FROM and TO are the same place');
  const { migrations, tables } = await readLayout();
  await using from = await openBulk(source.target, 'sole');
  await demandSameVersion(from, migrations);
  await from.demandSole(tables);

  async function fill(place: Place) {
    await using to = await openBulk(place.target, 'sole');
    await migrate(to, migrations, true);
    await to.demandSole(tables);
    await demandEmpty(to, tables);
    using packs = await PackMover.open(from, source.blobs, place.blobs);

    const rows = await copyRows(from, to, tables, true, watch);
    let moved: PacksMoved;
    try {
      moved = await packs.move(to, true, watch);
      // Whoever has come since is waiting to write what the copy would lack.
      await from.demandSole(tables);
    } catch (error) {
      await packs.undo(from).catch(() => {});
      throw error;
    }
    // A commit that fails may have been made, so from here on the packs must stay.
    await to.commit();
    return { rows, ...moved };
  }
  return await (target.file === undefined ? fill(target) : fillNewFolder(target.file, fill));
}

async function demandEmpty(session: BulkSession, tables: Table[]): Promise<void> {
  for (const table of tables) {
    if ((await session.count(table)) <= table.seededRows) continue;
    throw new WaybillError(
      'ALREADY_EXISTS',
      `The target is not empty: its table ${table.name} has rows. Give another database, or another --schema.`,
    );
  }
}
