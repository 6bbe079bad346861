import { statfsSync, statSync } from 'node:fs';
import type BetterSqlite3 from 'better-sqlite3';

/** What the database leaves free, unless that is over a sixteenth of the disk. */
const reserveBytes = 32 * 1024 * 1024;
const lookEveryMs = 100;

/**
 * Stops the database from growing into the last of its disk. Even a delete needs room in the log, and the log can start
 * over only once the file has had room for all of it. So a database that filled its disk could never be made smaller.
 */
export class Headroom {
  readonly #connection: BetterSqlite3.Database;
  #nextLookAt = 0;

  constructor(connection: BetterSqlite3.Database) {
    this.#connection = connection;
  }

  /** Comes before each write. */
  keep(): void {
    if (this.#connection.memory || performance.now() < this.#nextLookAt) return;
    try {
      this.#look(this.#connection);
    } catch {
      // If the trouble matters, the write meets it too, and reports it.
    }
  }

  #look(connection: BetterSqlite3.Database): void {
    const { blocks, bavail, bfree, bsize } = statfsSync(connection.name);
    // Some file systems have no size to tell, and root may use the blocks that are kept from others.
    const freeBytes = blocks === 0 ? 2 ** 44 : (process.geteuid?.() === 0 ? bfree : bavail) * bsize;
    if (freeBytes > 4 * reserveBytes) this.#nextLookAt = performance.now() + lookEveryMs;
    else connection.pragma('wal_checkpoint(passive)');

    const pageBytes = connection.pragma('page_size', { simple: true }) as number;
    const pages = connection.pragma('page_count', { simple: true }) as number;
    const onlyInLogBytes = Math.max(0, pages * pageBytes - statSync(connection.name).size);
    const spareBytes = freeBytes - Math.min(reserveBytes, (blocks * bsize) / 16) - onlyInLogBytes;
    // A new page takes room twice, in the log and in the file.
    connection.pragma(`max_page_count = ${pages + Math.max(0, Math.floor(spareBytes / 2 / pageBytes))}`);
  }
}
