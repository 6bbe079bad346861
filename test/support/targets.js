import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { describe, inject, onTestFinished } from 'vitest';
import { open } from '../../dist/index.js';

export const has = inject('has');

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'waybill-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** An empty store for one test. Whatever is opened on it is closed when the test ends. */
class Place {
  /** What has gone to `onError`. */
  errors = [];

  constructor(url, options = {}) {
    this.url = url;
    this.options = options;
  }

  async open(options) {
    const waybill = await open(this.url, { ...this.options, onError: (error) => this.errors.push(error), ...options });
    onTestFinished(() => waybill.close({ grace: 0 }));
    return waybill;
  }

  async queue(options) {
    return (await this.open(options)).queue('jobs');
  }
}

export class SqlitePlace extends Place {
  constructor(folder = join(temporaryFolder(), 'data')) {
    super(folder);
    this.file = join(folder, 'waybill.db');
  }

  /** A connection that goes round Waybill. */
  async connect() {
    const connection = new Database(this.file);
    onTestFinished(() => connection.close());
    return async (text) => {
      const statement = connection.prepare(text);
      return statement.reader ? statement.all() : statement.run();
    };
  }

  /** Blocks every write until the returned function is called. */
  async stall() {
    const sql = await this.connect();
    await sql('begin immediate');
    return () => sql('rollback');
  }

  /** Makes the database refuse any job whose payload is the string `bad`. */
  async refuseBadJobs() {
    const sql = await this.connect();
    await sql(
      `create trigger refuse before insert on jobs when new.data = '"bad"' begin select raise(abort, 'no'); end`,
    );
  }
}

export class PostgresPlace extends Place {
  constructor(url = inject('postgresUrl')) {
    super(url, { schema: `test_${randomBytes(6).toString('hex')}` });
  }

  async connect() {
    const client = new pg.Client(this.url).on('error', () => {});
    await client.connect();
    onTestFinished(() => client.end());
    await client.query(`set search_path = ${this.options.schema}`);
    return async (text) => (await client.query(text)).rows;
  }

  async stall() {
    const sql = await this.connect();
    await sql('begin; lock table clients, jobs in exclusive mode');
    return () => sql('rollback');
  }

  async refuseBadJobs() {
    const sql = await this.connect();
    await sql(`alter table jobs add check (data <> '"bad"')`);
  }
}

/** Defines the same tests on each database. They get a function that makes an empty place. */
export function onEachDatabase(define) {
  describe('on SQLite', () => define(() => new SqlitePlace()));
  describe.skipIf(!has.postgres)('on PostgreSQL', () => define(() => new PostgresPlace()));
}

/** The behaviour suite: what must be the same on every kind of target. */
export const onEachTarget = onEachDatabase;
