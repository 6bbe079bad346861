import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import BetterSqlite3 from 'better-sqlite3';
import { WaybillError } from '../../support/errors.js';
import { createFolder } from '../../support/files.js';
import type { SqliteTarget } from '../connect.js';

/** A commit or checkpoint is on the disk when it returns. On macOS only `fullfsync` gives that. */
export const durablePragmas = ['synchronous = full', 'fullfsync = on'];

/** Against the usual 4 KiB, this makes shared commits about 8% quicker, and lone ones 6% slower. */
const defaultPageBytes = 8192;

const pragmas = [
  'journal_mode = wal',
  ...durablePragmas,
  'temp_store = memory',
  // At this many pages the writer copies what the checkpointer has not, and the log starts over.
  'wal_autocheckpoint = 2000',
  // A log that one huge transaction has grown is cut back to this many bytes.
  `journal_size_limit = ${32 * 1024 * 1024}`,
];

/** Opens the file. By default a lock fails at once, so that the caller can wait without blocking its thread. */
export function openFile(target: SqliteTarget, timeout = 0): BetterSqlite3.Database {
  const { file, create, pragmas: own = [], pageBytes = defaultPageBytes } = target;
  if (file === undefined) return new BetterSqlite3(':memory:');
  if (create) createFolder(dirname(file));
  else if (!existsSync(file)) {
    throw new WaybillError('NOT_FOUND', `There is no Waybill data in ${dirname(file)}. Check the path.`);
  }

  const connection = new BetterSqlite3(file, { timeout });
  try {
    for (const pragma of [`page_size = ${pageBytes}`, ...pragmas, ...own]) connection.pragma(pragma);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}
