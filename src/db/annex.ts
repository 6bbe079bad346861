import { dirname, join } from 'node:path';
import { keepSuccess } from '../support/keep-success.js';
import { connect, type SqliteTarget, type Surroundings, type Target } from './connect.js';
import type { Database } from './database.js';
import { type Migration, migrate } from './migrate.js';

/** Tables whose rows must leave no trace. On SQLite they have a file of their own, which is opened on first use. */
export interface Annex {
  /** For the main database. They have the same names in both kinds, so that a node can be copied between them. */
  migrations: Migration[];
  open(): Promise<Database>;
  /** Wipes what has been deleted from the log too, where the database allows that. False if it must be tried again. */
  scrub(): Promise<boolean>;
  close(): Promise<void>;
}

export type AnnexMaker = (fileName: string, migrations: Migration[]) => Annex;

/** Its rows go to random places, and a commit logs each page that it touches. */
export const annexPageBytes = 2048;

export function annexTargetOf(main: SqliteTarget, fileName: string): SqliteTarget {
  const file = main.file && join(dirname(main.file), fileName);
  return { ...main, file, pageBytes: annexPageBytes, pragmas: ['secure_delete = on', 'wal_autocheckpoint = 8000'] };
}

export function annexesOf(main: Database, target: Target, surroundings: Surroundings): AnnexMaker {
  return (fileName, migrations) => {
    const forMain = migrations.map(
      (migration): Migration => ({
        ...migration,
        steps: (dialect) => (dialect.holdsAnnex ? migration.steps(dialect) : []),
      }),
    );
    if (target.kind === 'postgres') {
      return { migrations: forMain, open: async () => main, scrub: async () => true, close: async () => {} };
    }

    const own = { ...annexTargetOf(target, fileName), create: true };
    const { file } = own;

    const openFile = keepSuccess(async () => {
      const db = await connect(own, surroundings);
      await migrate(db, migrations, true).catch(async (error) => {
        await db.close();
        throw error;
      });
      return db;
    });

    return {
      migrations: forMain,
      async open() {
        main.closing.throwIfAborted();
        return openFile();
      },
      scrub: async () => !file || (await import('./sqlite/empty-log.js')).emptyLog(file),
      close: async () => (await openFile.kept?.catch(() => undefined))?.close(),
    };
  };
}
