import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { type BulkAccess, type BulkSession, bulkPatienceMs, inUseError, type Lines, type Table } from '../bulk.js';
import type { PostgresTarget } from '../connect.js';
import type { Dialect } from '../dialect.js';
import { rowText } from '../row-text.js';
import type { Rule } from '../transaction.js';
import { Borrower } from './borrowed.js';
import { postgresDialect } from './dialect.js';
import { checkEncoding } from './driver.js';
import { explain } from './errors.js';
import { presenceKey } from './notifier.js';

const { escapeIdentifier: id } = pg;

/** Whatever the server's defaults, nothing cuts a long copy short, and values are written as row-text.ts does. */
const setUp = `
  set local statement_timeout = 0;
  set local idle_in_transaction_session_timeout = 0;
  set local lock_timeout = ${bulkPatienceMs};
  set local bytea_output = hex;
  set local extra_float_digits = 1`;

const selectEncoding = `
  select current_setting('server_encoding') as encoding,
    case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end`;

/** Those whose notifier has said that they are here, and those that write or wait to. */
const selectOthers = `
  select distinct pid from pg_locks
  where pid <> pg_backend_pid()
    and database = (select oid from pg_database where datname = current_database())
    and (locktype = 'advisory' and (classid::bigint << 32 | objid::bigint) = ${presenceKey}
      or mode in ('RowShareLock', 'RowExclusiveLock') and relation = any($2::regclass[]))`;

const selectIndexes = `
  select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition from pg_index
  where indrelid = $1::regclass and not exists (select from pg_constraint where conindid = indexrelid)`;

const selectSequences = `
  select attname as column, pg_get_serial_sequence($1, attname) as sequence from pg_attribute
  where attrelid = $1::regclass and attidentity <> ''`;

export class PostgresBulk implements BulkSession {
  readonly dialect: Dialect;
  readonly #client: pg.Client;
  readonly #schema: string;
  readonly #borrower: Borrower;

  static async open({ url, schema }: PostgresTarget, access: BulkAccess): Promise<PostgresBulk> {
    const client = new pg.Client({
      connectionString: url,
      fallback_application_name: 'waybill',
      connectionTimeoutMillis: bulkPatienceMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    });
    // The query under way, or else the next, fails with it.
    client.on('error', () => {});
    const session = new PostgresBulk(client, schema);
    try {
      await client.connect();
      await client.query(`begin isolation level ${access === 'sole' ? 'read committed' : 'repeatable read'}; ${setUp}`);
      checkEncoding((await client.query(selectEncoding)).rows[0].encoding);
      return session;
    } catch (error) {
      await client.end();
      throw explain(error);
    }
  }

  private constructor(client: pg.Client, schema: string) {
    this.dialect = postgresDialect(schema);
    this.#client = client;
    this.#schema = schema;
    this.#borrower = new Borrower(schema, [], undefined);
  }

  read<Result>(rule: Rule<Result>): Promise<Result> {
    return this.#borrower.run(this.#client, rule);
  }

  readonly write = this.read;

  async demandSole(tables: Table[]): Promise<void> {
    const names = tables.map((table) => this.#nameOf(table));
    const others = await this.#query<{ pid: number }>(selectOthers, this.#schema, names);
    if (others.length === 0) return void (await this.#query(`lock table ${names} in share mode`));
    const pids = others.map(({ pid }) => pid).join(', ');
    throw inUseError(
      `the schema ${this.#schema}`,
      ` In pg_stat_activity, see ${pids}. If that is a pooler's, restart it.`,
    );
  }

  async count(table: Table): Promise<number> {
    return Number((await this.#query<{ count: string }>(`select count(*) from ${this.#nameOf(table)}`))[0]?.count);
  }

  async *readTable(table: Table): Lines {
    const { read, write } = rowText(table);
    // PostgreSQL spells some fractions in its own way.
    const respell = table.columns.some(({ type }) => type === 'real');
    let unended = '';
    try {
      const stream = this.#client.query(copyTo(`copy ${this.#columnsOf(table)} to stdout`));
      for await (const text of stream.setEncoding('utf8')) {
        const lines: string[] = text.split('\n');
        lines[0] = unended + lines[0];
        unended = lines.pop() as string;
        yield respell ? lines.map((line) => write(read(line))) : lines;
      }
    } catch (error) {
      throw explain(error);
    }
  }

  async fillTable(table: Table, batches: Lines, lastNumber: number): Promise<void> {
    const name = this.#nameOf(table);
    // An index is built much sooner from all its rows than a row at a time.
    const indexes = await this.#query<{ name: string; definition: string }>(selectIndexes, name);
    await this.#query([`truncate ${name}`, ...indexes.map((index) => `drop index ${index.name}`)].join(';'));
    await pipeline(
      async function* () {
        for await (const lines of batches) if (lines.length > 0) yield `${lines.join('\n')}\n`;
      },
      this.#client.query(copyFrom(`copy ${this.#columnsOf(table)} from stdin with (freeze)`)),
    ).catch((error) => Promise.reject(explain(error)));
    for (const { definition } of indexes) await this.#query(definition);

    for (const { column, sequence } of await this.#sequencesOf(table)) {
      const next = `greatest(max(${id(column)}), $2) + 1`;
      await this.#query(`select setval($1, ${next}, false) from ${name}`, sequence, lastNumber);
    }
  }

  async lastNumber(table: Table): Promise<number> {
    const [found] = await this.#sequencesOf(table);
    if (!found) return 0;
    const text = `select last_value - (not is_called)::integer as last from ${found.sequence}`;
    return Number((await this.#query<{ last: string }>(text))[0]?.last);
  }

  async commit(): Promise<void> {
    await this.#query('commit');
  }

  close(): Promise<void> {
    return this.#client.end();
  }

  readonly [Symbol.asyncDispose] = this.close;

  #sequencesOf(table: Table) {
    return this.#query<{ column: string; sequence: string }>(selectSequences, this.#nameOf(table));
  }

  #nameOf({ name }: Table): string {
    return `${id(this.#schema)}.${id(name)}`;
  }

  #columnsOf(table: Table): string {
    return `${this.#nameOf(table)} (${table.columns.map(({ name }) => id(name))})`;
  }

  #query<Row>(text: string, ...values: unknown[]): Promise<Row[]> {
    return this.#client.query(text, values).then(
      ({ rows }) => rows,
      (error) => Promise.reject(explain(error)),
    );
  }
}
