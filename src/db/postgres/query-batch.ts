import type pg from 'pg';
import { toCamelCase } from '../builder.js';
import type { Row } from '../statement.js';

interface Column {
  name: string;
  parse(text: string): unknown;
}

export interface NamedQuery {
  /** The server keeps the plan under this name. */
  name: string;
  text: string;
  parameters: readonly unknown[];
  /** Known once it has run, and then not asked for again. */
  columns?: Column[];
}

export interface BoundQuery {
  query: NamedQuery;
  values: (Buffer | string | null)[];
  resolve(rows: Row[]): void;
}

/** The names of the statements that a connection has run. */
export const preparedOn = new WeakMap<pg.Connection, Set<string>>();

/** bigint and numeric. `pg` gives them as text, but all of ours are safe as numbers. */
export function isLongNumber(typeId: number): boolean {
  return typeId === 20 || typeId === 1700;
}

/**
 * Statements that cross to the server in one write, and whose rows come back in one. Sent singly, each
 * would cost both sides a system call and a description of its columns. `pg` calls the handlers.
 */
export class QueryBatch implements pg.Submittable {
  /** Told once the server is ready for more, or has failed. `pg` wraps it, to stop its timer. */
  callback: (error?: unknown) => void;
  readonly #queries: BoundQuery[];
  readonly #parserOf: (typeId: number) => Column['parse'];
  #prepared: Set<string> | undefined;
  #answered = 0;
  #rows: Row[] = [];

  constructor(queries: BoundQuery[], parserOf: (typeId: number) => Column['parse'], callback: QueryBatch['callback']) {
    this.#queries = queries;
    this.#parserOf = parserOf;
    this.callback = callback;
  }

  submit(connection: pg.Connection): void {
    this.#prepared = preparedOn.getOrInsertComputed(connection, () => new Set<string>());
    connection.stream.cork();
    for (const { query, values } of this.#queries) {
      const { name, text, columns } = query;
      if (!this.#prepared.has(name)) {
        // A batch that failed may have got as far as preparing it.
        connection.close({ type: 'S', name }, true);
        connection.parse({ name, text, types: [] }, true);
      }
      connection.bind({ statement: name, values }, true);
      if (!columns) connection.describe({ type: 'P', name: '' }, true);
      connection.execute({}, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    this.#current.query.columns = fields.map(({ name, dataTypeID }) => ({
      name: toCamelCase(name),
      parse: isLongNumber(dataTypeID) ? Number : this.#parserOf(dataTypeID),
    }));
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const columns = this.#current.query.columns as Column[];
    const row: Row = {};
    for (let index = 0; index < columns.length; index++) {
      const { name, parse } = columns[index] as Column;
      const text = fields[index] as string | null;
      row[name] = text === null ? null : parse(text);
    }
    this.#rows.push(row);
  }

  handleCommandComplete(): void {
    const { query, resolve } = this.#current;
    query.columns ??= [];
    this.#prepared?.add(query.name);
    resolve(this.#rows);
    this.#rows = [];
    this.#answered++;
  }

  handleReadyForQuery(): void {
    this.callback();
  }

  handleError(error: unknown): void {
    this.callback(error);
  }

  get #current(): BoundQuery {
    return this.#queries[this.#answered] as BoundQuery;
  }
}
