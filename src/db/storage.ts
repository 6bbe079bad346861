import { existsSync } from 'node:fs';
import { WaybillError } from '../support/errors.js';
import { annexTargetOf } from './annex.js';
import type { BulkAccess, BulkSession, Table } from './bulk.js';
import type { Target } from './connect.js';
import { demandData, findApplied, ledger, type Migration, migrate } from './migrate.js';
import { openBulk } from './open-bulk.js';

interface Contents {
  migrations: Migration[];
  tables: Table[];
}

/** What a node's database has, and what on SQLite has a file of its own. */
export interface Layout {
  main: Contents;
  annex: Contents & { fileName: string };
}

/** One file, or one schema. */
export type Volume = Contents & { target: Target; session: BulkSession };

/** A bulk session on each of a node's volumes. */
export class Storage implements AsyncDisposable {
  readonly volumes: Volume[];
  /** Whether the annex was asked for, and is there or is to be. */
  readonly hasAnnex: boolean;
  readonly tables: Table[];

  static async open(target: Target, access: BulkAccess, layout: Layout, withAnnex: boolean): Promise<Storage> {
    const { main, annex } = layout;
    const session = await openBulk(target, access);
    if (target.kind === 'postgres') {
      // There the main migrations make the annex's tables too.
      const tables = main.tables.concat(annex.tables);
      return new Storage(layout, withAnnex, [{ ...main, target, session, tables }]);
    }

    const volumes: Volume[] = [{ ...main, target, session }];
    const own = annexTargetOf(target, annex.fileName);
    try {
      if (withAnnex && (own.create || existsSync(own.file as string))) {
        volumes.push({ ...annex, target: own, session: await openBulk(own, access) });
      }
    } catch (error) {
      await session.close();
      throw error;
    }
    return new Storage(layout, volumes.length > 1, volumes);
  }

  private constructor({ main, annex }: Layout, hasAnnex: boolean, volumes: Volume[]) {
    this.volumes = volumes;
    this.hasAnnex = hasAnnex;
    this.tables = hasAnnex ? main.tables.concat(annex.tables) : main.tables;
  }

  get main(): BulkSession {
    return (this.volumes[0] as Volume).session;
  }

  sessionOf(table: Table): BulkSession {
    return (this.volumes.find(({ tables }) => tables.includes(table)) as Volume).session;
  }

  async countRows(tables = this.tables): Promise<number> {
    let rows = 0;
    for (const table of tables) rows += await this.sessionOf(table).count(table);
    return rows;
  }

  async migrate(): Promise<void> {
    for (const { session, migrations } of this.volumes) await migrate(session, migrations, true);
  }

  /** Another version's database may have tables or columns that this one would leave behind. */
  async demandSameVersion(): Promise<void> {
    await demandData(this.main);
    for (const { session, migrations } of this.volumes) {
      const applied = (await session.read(findApplied)).map(({ name }) => name);
      const known = [ledger, ...migrations].map(({ name }) => name);
      const odd = applied.find((name) => !known.includes(name)) ?? known.find((name) => !applied.includes(name));
      if (odd === undefined) continue;
      throw new WaybillError(
        'INCOMPATIBLE_DATABASE',
        `This database is that of ${known.includes(odd) ? 'an older' : 'a newer'} version of Waybill (migration '${odd}'). Use that version.`,
      );
    }
  }

  async demandSole(): Promise<void> {
    for (const { session, tables } of this.volumes) await session.demandSole(tables);
  }

  /** Atomic only for each volume, so several must be in a folder that is not yet in use. */
  async commit(): Promise<void> {
    for (const { session } of this.volumes) await session.commit();
  }

  async close(): Promise<void> {
    for (const { session } of this.volumes) await session.close();
  }

  readonly [Symbol.asyncDispose] = this.close;
}
