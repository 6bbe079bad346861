import type { BulkSession, Table } from '../db/bulk.js';
import { demandData, findApplied, ledger, type Migration } from '../db/migrate.js';
import { inMemory, tablesOf } from '../db/open-bulk.js';
import { openEngine } from '../engine/engine.js';
import { resolveOpen } from '../open-options.js';
import { WaybillError } from '../support/errors.js';

export interface Layout {
  migrations: Migration[];
  tables: Table[];
}

/** Asks an engine in memory, so that no list of tables has to be kept in step with the parts. */
export async function readLayout(): Promise<Layout> {
  const { engine } = resolveOpen(':memory:', { thread: false });
  const { migrations, close } = await openEngine({ ...engine, target: inMemory }, { report() {} });
  await close();
  return { migrations, tables: await tablesOf(migrations) };
}

/** Another version's database may have tables or columns that this one would leave behind. */
export async function demandSameVersion(session: BulkSession, migrations: Migration[]): Promise<void> {
  await demandData(session);
  const applied = (await session.read(findApplied)).map(({ name }) => name);
  const known = [ledger, ...migrations].map(({ name }) => name);
  const odd = applied.find((name) => !known.includes(name)) ?? known.find((name) => !applied.includes(name));
  if (odd === undefined) return;
  throw new WaybillError(
    'INCOMPATIBLE_DATABASE',
    `This database was last opened by ${known.includes(odd) ? 'an older' : 'a newer'} version of Waybill (migration '${odd}'). Use that version.`,
  );
}
