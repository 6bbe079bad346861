import { setImmediate as nextTurn } from 'node:timers/promises';
import type BetterSqlite3 from 'better-sqlite3';
import { concat } from '../../support/groups.js';
import { batchLimits } from '../../support/limits.js';
import { type BulkAccess, type BulkSession, bulkPatienceMs, inUseError, type Lines, type Table } from '../bulk.js';
import type { SqliteTarget } from '../connect.js';
import { rowText } from '../row-text.js';
import type { Row, Statement } from '../statement.js';
import { type Rule, Transaction } from '../transaction.js';
import { Catalog, quoted } from './catalog.js';
import { sqliteDialect } from './dialect.js';
import { explain, isBusy } from './errors.js';
import { openFile } from './file.js';
import { Prepared } from './prepared.js';

const pagesAtOnce = 1000;
const rowsAtOnce = 16;

export class SqliteBulk implements BulkSession {
  readonly dialect = sqliteDialect();
  readonly catalog: Catalog;
  readonly #file: string;
  readonly #connection: BetterSqlite3.Database;

  constructor(target: SqliteTarget, access: BulkAccess) {
    this.#file = target.file ?? ':memory:';
    const pragmas = [
      // Building an index must not hold it in memory.
      'temp_store = file',
      // Every open connection has a shared lock, so this fails even beside an idle one.
      ...(access === 'sole' ? ['busy_timeout = 0', 'locking_mode = exclusive'] : []),
      // A new file is thrown away unless it is finished, so it needs no log.
      ...(target.create ? ['journal_mode = memory'] : []),
    ];
    let connection: BetterSqlite3.Database | undefined;
    try {
      connection = openFile({ ...target, pragmas: [...(target.pragmas ?? []), ...pragmas] }, bulkPatienceMs);
      this.#connection = connection.exec(access === 'sole' ? 'begin exclusive' : 'begin; pragma schema_version');
      this.catalog = new Catalog(connection);
    } catch (error) {
      connection?.close();
      throw access === 'sole' && isBusy(error) ? inUseError(this.#file) : explain(error, this.#file);
    }
  }

  read<Result>(rule: Rule<Result>): Promise<Result> {
    const send = (statement: Statement, params: Row) =>
      new Prepared(this.#connection, statement.compile(this.dialect)).run(params);
    const query = async (statement: Statement, params: Row) => send(statement, params);
    return this.#explained(() =>
      Transaction.apply(new Transaction({ now: Date.now(), remote: false, query, send }, []), rule),
    );
  }

  readonly write = this.read;

  /** The lock that it was opened with has seen to that. */
  async demandSole(): Promise<void> {}

  count(table: Table): Promise<number> {
    return this.#explained(() => this.catalog.count(table));
  }

  async *readTable(table: Table): Lines {
    const { write } = rowText(table);
    let [lines, length] = [[] as string[], 0];
    try {
      const select = this.#connection.prepare<[], never>(`select ${table.columns.map(quoted)} from ${quoted(table)}`);
      for (const row of select.raw().iterate()) {
        const line = write(row);
        length += line.length;
        if (lines.push(line) < batchLimits.items && length < batchLimits.bytes) continue;
        yield lines;
        [lines, length] = [[], 0];
        await nextTurn();
      }
    } catch (error) {
      throw explain(error, this.#file);
    }
    yield lines;
  }

  fillTable(table: Table, batches: Lines, lastNumber: number): Promise<void> {
    const connection = this.#connection;
    return this.#explained(async () => {
      // An index is built much sooner from all its rows than a row at a time.
      const indexes = this.catalog.indexesOf(table.name);
      for (const index of indexes) connection.exec(`drop index ${quoted(index)}`);
      connection.exec(`delete from ${quoted(table)}`);
      const insert = this.#inserterOf(table);
      for await (const lines of batches) insert(lines);
      for (const { sql } of indexes) connection.exec(sql);

      if (lastNumber <= this.catalog.lastNumber(table) || !this.catalog.keepsNumber(table)) return;
      connection.prepare('delete from sqlite_sequence where name = ?').run(table.name);
      connection.prepare('insert into sqlite_sequence values (?, cast(? as integer))').run(table.name, lastNumber);
    });
  }

  async lastNumber(table: Table): Promise<number> {
    return this.catalog.lastNumber(table);
  }

  cloneTo(file: string, onProgress: (bytes: number, total: number) => void): Promise<void> {
    const pageSize = this.#connection.pragma('page_size', { simple: true }) as number;
    const progress = ({ totalPages, remainingPages }: BetterSqlite3.BackupMetadata) => {
      onProgress((totalPages - remainingPages) * pageSize, totalPages * pageSize);
      return pagesAtOnce;
    };
    return this.#connection.backup(file, { progress }).then(
      (last) => void progress(last),
      (error) => Promise.reject(explain(error, file)),
    );
  }

  commit(): Promise<void> {
    return this.#explained(() => void this.#connection.exec('commit'));
  }

  async close(): Promise<void> {
    this.#connection.close();
  }

  readonly [Symbol.asyncDispose] = this.close;

  #inserterOf(table: Table): (lines: string[]) => void {
    const { read } = rowText(table);
    const tuple = `(${table.columns.map(() => '?')})`;
    const into = `insert or rollback into ${quoted(table)} (${table.columns.map(quoted)})`;
    const prepare = (rows: number) => this.#connection.prepare(`${into} values ${Array(rows).fill(tuple)}`);
    const [many, one] = [prepare(rowsAtOnce), prepare(1)];
    return (lines) => {
      let start = 0;
      for (; start + rowsAtOnce <= lines.length; start += rowsAtOnce) {
        many.run(...concat(lines.slice(start, start + rowsAtOnce).map(read)));
      }
      for (const line of lines.slice(start)) one.run(...read(line));
    };
  }

  async #explained<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    try {
      return await step();
    } catch (error) {
      throw explain(error, this.#file);
    }
  }
}
