import { inMemory, tablesOf } from '../db/open-bulk.js';
import type { Layout } from '../db/storage.js';
import { openEngine } from '../engine/engine.js';
import { resolveOpen } from '../open-options.js';
import { holdFile, migrations as holdMigrations } from '../shuffler/hold/tables.js';

/** Asks an engine in memory, so that no list of tables has to be kept in step with the parts. */
export async function readLayout(): Promise<Layout> {
  const { engine } = resolveOpen(':memory:', { thread: false });
  const { migrations, close } = await openEngine({ ...engine, target: inMemory }, { report() {} });
  await close();
  return {
    main: { migrations, tables: await tablesOf(migrations) },
    annex: { fileName: holdFile, migrations: holdMigrations, tables: await tablesOf(holdMigrations) },
  };
}
