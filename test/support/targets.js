import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import { pino } from 'pino';
import { beforeEach, describe, inject, onTestFinished } from 'vitest';
import { open } from '../../dist/index.js';
import { serve } from '../../dist/server/index.js';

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
  /** Options of `open` in this process alone. */
  defaults = {};

  constructor(url, options = {}) {
    this.url = url;
    this.options = options;
  }

  async open(options) {
    const waybill = await open(this.url, {
      ...this.options,
      ...this.defaults,
      onError: (error) => this.errors.push(error),
      ...options,
    });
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
    this.packFolder = join(folder, 'blobs');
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
    super(url, { schema: `test_${randomBytes(6).toString('hex')}`, blobs: join(temporaryFolder(), 'blobs') });
    this.packFolder = this.options.blobs;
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

export const anyPorts = { grpc: '127.0.0.1:0', http: '127.0.0.1:0' };

/** A server in this process, in front of another place. Opening it gives a client with the admin token. */
export class ServedPlace extends Place {
  static async start(behind = new SqlitePlace(), settings = {}, options = undefined) {
    const place = new ServedPlace();
    Object.assign(place, {
      behind,
      settings,
      packFolder: behind.packFolder,
      connect: () => behind.connect(),
      refuseBadJobs: () => behind.refuseBadJobs(),
    });
    await place.restart(options);
    return place;
  }

  async restart(options) {
    await this.server?.close();
    await this.node?.close();
    this.node = await this.behind.open(options);
    const server = await serve(this.node, { ...anyPorts, logger: pino({ level: 'silent' }), ...this.settings });
    onTestFinished(server.close);
    Object.assign(this, { server, url: server.grpcUrl, options: { token: server.token } });
  }

  /** Time is kept by the server, so that is where a test's clock must go. */
  async open(options) {
    const { clock, random } = options ?? {};
    if (clock && clock !== this.clock) await this.restart({ clock, random });
    this.clock = clock;
    return super.open(options);
  }

  async tokenFor(name, allow) {
    return (await this.node.tokens.create({ name, allow })).token;
  }

  /** A request to the HTTP port. A `json` body is stringified, and a JSON reply parsed. */
  async http(method, path, { token = this.server.token, json, headers, ...rest } = {}) {
    const response = await fetch(this.server.httpUrl + path, {
      method,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(json),
      ...rest,
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.startsWith('application/json');
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }
}

/** Defines the same tests on each database. They get a function that makes an empty place. */
export function onEachDatabase(define) {
  describe('on SQLite', () => define(() => new SqlitePlace()));
  describe.skipIf(!has.postgres)('on PostgreSQL', () => define(() => new PostgresPlace()));
}

/**
 * The behaviour suite: what must be the same on every kind of target. Starting a thread takes longer than
 * most of its tests, and the way across is the same for all targets, so only SQLite takes it here.
 */
export function onEachTarget(define) {
  const defaults = { thread: false };
  describe('on SQLite', () => define(() => new SqlitePlace()));
  describe.skipIf(!has.postgres)('on PostgreSQL', () => define(() => Object.assign(new PostgresPlace(), { defaults })));
  describe('through gRPC', () => {
    let place;
    beforeEach(async () => {
      place = Object.assign(await ServedPlace.start(undefined, {}, defaults), { defaults });
    });
    define(() => place);
  });
}
