import type pg from 'pg';
import { toCamelCase } from '../builder.js';
import { type Session, toRows } from '../driver.js';
import { type Row, Slot, type Statement } from '../statement.js';
import { explain } from './errors.js';

export interface NamedQuery {
  /** The server keeps the plan under this name. */
  name: string;
  text: string;
  parameters: readonly unknown[];
}

/** A transaction on a pipelined connection: what is sent in one tick takes one round trip. */
export class PostgresSession implements Session {
  now = 0;
  readonly #client: pg.PoolClient;
  readonly #prepare: (statement: Statement) => NamedQuery;
  #failure: unknown;

  constructor(client: pg.PoolClient, prepare: (statement: Statement) => NamedQuery) {
    this.#client = client;
    this.#prepare = prepare;
    client.on('error', this.#fail);
  }

  async query(statement: Statement, params: Row): Promise<Row[]> {
    if ((params.rows as Row[] | undefined)?.length === 0) return [];
    try {
      const { name, text, parameters } = this.#prepare(statement);
      const values = parameters.map((parameter) => (parameter instanceof Slot ? parameter.read(params) : parameter));
      const { fields, rows } = await this.#submit({ name, text, values, rowMode: 'array' });
      const names = fields.map((field) => toCamelCase(field.name));
      return toRows(names, rows);
    } catch (error) {
      throw this.#fail(error);
    }
  }

  send(statement: Statement, params: Row): void {
    this.query(statement, params).catch(() => {});
  }

  commit(): Promise<void> {
    return this.#end('commit');
  }

  async rollback(): Promise<void> {
    await this.#end('rollback').catch(() => {});
  }

  /** Replies come in order, so every earlier failure is known by the time this one arrives. */
  async #end(command: string): Promise<void> {
    if (!this.#failure) await this.#submit({ text: command, rowMode: 'array' }).catch(this.#fail);
    // After a failure the connection is dropped, which also rolls back.
    if (!this.#failure) this.#client.off('error', this.#fail);
    this.#client.release(this.#failure !== undefined);
    if (this.#failure) throw this.#failure;
  }

  #submit(query: pg.QueryArrayConfig): Promise<pg.QueryArrayResult> {
    const socket = this.#client.connection.stream;
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return this.#client.query(query);
  }

  readonly #fail = (error: unknown): unknown => {
    this.#failure ??= explain(error);
    return this.#failure;
  };
}
