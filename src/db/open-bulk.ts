import type { BulkAccess, BulkSession, Table } from './bulk.js';
import type { SqliteTarget, Target } from './connect.js';
import { type Migration, migrate } from './migrate.js';
import { SqliteBulk } from './sqlite/bulk.js';

export const inMemory: SqliteTarget = { kind: 'sqlite', create: true, threads: false };

export async function openBulk(target: Target, access: BulkAccess): Promise<BulkSession> {
  if (target.kind === 'postgres') return (await import('./postgres/bulk.js')).PostgresBulk.open(target, access);
  return new SqliteBulk(target, access);
}

/** The tables that these migrations make, but for their ledger. */
export async function tablesOf(migrations: Migration[]): Promise<Table[]> {
  await using model = new SqliteBulk(inMemory, 'sole');
  await migrate(model, migrations, true);
  return model.catalog.tables().filter(({ name }) => name !== 'migrations');
}
