import { sql } from 'kysely';
import type pg from 'pg';
import { hasCode } from '../../support/errors.js';
import type { Session } from '../driver.js';
import { type Row, rawStatement, Slot, type Statement } from '../statement.js';
import { encodeValue } from './arrays.js';
import { explain } from './errors.js';
import { type BoundQuery, type NamedQuery, QueryBatch } from './query-batch.js';

/**
 * The server times out a stalled client only between batches. One of this size is written at once, so
 * a process can't be stopped in the middle of it. A larger statement travels alone.
 */
const maxBatchBytes = 64 * 1024;

const commit = rawStatement(() => sql`commit`);
const rollback = rawStatement(() => sql`rollback`);

type Pending = BoundQuery & { reject(error: unknown): void };

/** A transaction on one connection: what is sent in one tick takes one round trip. */
export class PostgresSession implements Session {
  now = 0;
  readonly remote = true;
  readonly #client: pg.PoolClient;
  readonly #prepare: (statement: Statement) => NamedQuery;
  readonly #readOnly: boolean;
  #unsent: Pending[] = [];
  #sent: Pending[] = [];
  #whenIdle: (() => void) | undefined;
  #failure: unknown;

  constructor(client: pg.PoolClient, prepare: (statement: Statement) => NamedQuery, readOnly: boolean) {
    this.#client = client;
    this.#prepare = prepare;
    this.#readOnly = readOnly;
    client.on('error', this.#fail);
  }

  query(statement: Statement, params: Row): Promise<Row[]> {
    if ((params.rows as Row[] | undefined)?.length === 0) return Promise.resolve([]);
    return new Promise((resolve, reject) => this.#enqueue(statement, params, resolve, reject));
  }

  send(statement: Statement, params: Row): void {
    if ((params.rows as Row[] | undefined)?.length !== 0) this.#enqueue(statement, params, ignore, ignore);
  }

  async commit(): Promise<void> {
    const ended = this.#end(commit);
    // What it has read stands, however this ends.
    if (this.#readOnly) ended.catch(ignore);
    else await ended;
  }

  async rollback(): Promise<void> {
    await this.#end(rollback).catch(ignore);
  }

  async #end(command: Statement): Promise<void> {
    this.send(command, {});
    if (!this.#failure) {
      await new Promise<void>((resolve) => {
        this.#whenIdle = resolve;
      });
    }
    const sound =
      !this.#failure || (hasCode(this.#failure, 'DATABASE_LOCKED', 'ALREADY_EXISTS') && (await this.#recover()));
    // Dropping a connection also rolls back.
    if (sound) this.#client.off('error', this.#fail);
    this.#client.release(!sound);
    if (this.#failure) throw this.#failure;
  }

  #recover(): Promise<boolean> {
    return this.#client.query('rollback').then(
      () => true,
      () => false,
    );
  }

  #enqueue(statement: Statement, params: Row, resolve: BoundQuery['resolve'], reject: Pending['reject']): void {
    try {
      if (this.#failure) throw this.#failure;
      const query = this.#prepare(statement);
      const values = query.parameters.map((each) => encodeValue(each instanceof Slot ? each.read(params) : each));
      if (this.#unsent.push({ query, values, resolve, reject }) === 1) process.nextTick(this.#flush);
    } catch (error) {
      this.#fail(error);
      reject(this.#failure);
    }
  }

  readonly #flush = (): void => {
    if (this.#sent.length + this.#unsent.length === 0) this.#whenIdle?.();
    if (this.#sent.length > 0 || this.#unsent.length === 0) return;

    let bytes = 0;
    const overflow = this.#unsent.findIndex(({ values }, index) => {
      for (const value of values) bytes += 32 + (value?.length ?? 0);
      return index > 0 && bytes > maxBatchBytes;
    });
    this.#sent = this.#unsent.splice(0, overflow < 0 ? this.#unsent.length : overflow);
    this.#client.query(new QueryBatch(this.#sent, (typeId) => this.#client.getTypeParser(typeId), this.#answered));
  };

  readonly #answered = (error: unknown): void => {
    if (error) this.#fail(error);
    this.#sent = [];
    // After the rules that these replies have woken, so that all they send goes together.
    queueMicrotask(() => process.nextTick(this.#flush));
  };

  readonly #fail = (error: unknown): void => {
    this.#failure ??= explain(error);
    for (const { reject } of [...this.#sent, ...this.#unsent.splice(0)]) reject(this.#failure);
    this.#whenIdle?.();
  };
}

function ignore(): void {}
