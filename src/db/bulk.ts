import { WaybillError } from '../support/errors.js';
import type { Transactor } from './database.js';

/** Names are as SQL spells them. */
export interface Table {
  name: string;
  columns: { name: string; type: 'text' | 'integer' | 'real' | 'bytes' }[];
  /** Those that migrations make by name. */
  indexes: string[];
  /** How many rows its migrations put in it. */
  seededRows: number;
}

/** Batches of rows, each row a line as row-text.ts writes it. */
export type Lines = AsyncIterable<string[]>;

/** `snapshot` reads beside other processes. `sole` is for a database that nobody else has open. */
export type BulkAccess = 'snapshot' | 'sole';

/** One long transaction that moves whole tables. Its rules run inside it. Disposing of it rolls back. */
export interface BulkSession extends Transactor, AsyncDisposable {
  /** Keeps writers out until the session ends, and refuses if another process has the database open. */
  demandSole(tables: Table[]): Promise<void>;
  count(table: Table): Promise<number>;
  /** In no particular order. */
  readTable(table: Table): Lines;
  /** Replaces the table's rows. It goes on numbering new ones after `lastNumber`. */
  fillTable(table: Table, lines: Lines, lastNumber: number): Promise<void>;
  /** The last that the table's sequence has given, which may be that of a deleted row. */
  lastNumber(table: Table): Promise<number>;
  /** Writes the snapshot as a SQLite file, where that is quicker than going row by row. */
  cloneTo?(file: string, onProgress: (bytes: number, total: number) => void): Promise<void>;
  /** Resolves once it is all on disk. */
  commit(): Promise<void>;
  /** The same as disposing of it. */
  close(): Promise<void>;
}

/** How long a session waits for a lock or a connection. */
export const bulkPatienceMs = 15_000;

export function inUseError(place: string, remedy = ''): WaybillError {
  return new WaybillError(
    'DATABASE_LOCKED',
    `Another process has ${place} open, and may write to it. Stop every server, worker and application that uses it.${remedy}`,
  );
}
