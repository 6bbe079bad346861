import BetterSqlite3 from 'better-sqlite3';
import { explain, isBusy } from './errors.js';
import { durablePragmas } from './file.js';

/** Copies the write-ahead log into the file, and cuts it to nothing. False if another connection was in the way. */
export function emptyLog(file: string): boolean {
  let connection: BetterSqlite3.Database | undefined;
  try {
    connection = new BetterSqlite3(file, { fileMustExist: true, timeout: 0 });
    for (const pragma of durablePragmas) connection.pragma(pragma);
    return connection.pragma('wal_checkpoint(truncate)', { simple: true }) === 0;
  } catch (error) {
    if (isBusy(error)) return false;
    throw explain(error, file);
  } finally {
    connection?.close();
  }
}
