import { hash } from 'node:crypto';
import { Socket } from 'node:net';
import { sql } from 'kysely';
import pg from 'pg';
import type { Clock } from '../../support/clock.js';
import { closedError, WaybillError } from '../../support/errors.js';
import type { PostgresTarget, Surroundings } from '../connect.js';
import type { Dialect } from '../dialect.js';
import type { Access, Driver, RemoteNotice, Session } from '../driver.js';
import { rawStatement, Slot, type Statement } from '../statement.js';
import { postgresDialect } from './dialect.js';
import { explain, sqlStateOf } from './errors.js';
import { Notifier } from './notifier.js';
import { type NamedQuery, preparedOn } from './query-batch.js';
import { PostgresSession } from './session.js';

const maxLanes = 4;
const [deadlock, lockTimeout, unknownStatement] = ['40P01', '55P03', '26000'];

/**
 * A shared commit locks rows over several statements, so two can wait for each other. The server would take a
 * second to notice, and might then fail an application's transaction. So a write soon gives way, and tries again.
 */
const lockWaitMs = { first: 20, most: 500 };

const beginRead = rawStatement(() => sql`begin isolation level repeatable read read only`);
const beginWrite = rawStatement(() => sql`begin isolation level read committed`);

/**
 * A queue's tables swing between empty and huge faster than their statistics follow, so plans are
 * made once and held to the indexes. Like all our settings these last for one transaction, and so
 * never reach another user of a pooled connection.
 */
export const planning = {
  plan_cache_mode: 'force_generic_plan',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  jit: 'off',
};

function setUpStatement(settings: Record<string, string | number>) {
  const calls = Object.entries(settings).map(
    ([name, value]) => sql`set_config(${sql.lit(name)}, ${sql.lit(String(value))}, true)`,
  );
  const lockTimeoutMs = new Slot((params) => params.lockTimeoutMs);
  return rawStatement(
    () => sql`select
      floor(extract(epoch from clock_timestamp()) * 1000)::bigint as now,
      current_setting('server_encoding') as encoding,
      concat(
        ${sql.join(calls)},
        set_config('lock_timeout', ${lockTimeoutMs}, true),
        case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end
      ) as settings`,
  );
}

export class PostgresDriver implements Driver {
  readonly dialect: Dialect;
  readonly lanes: number;
  readonly #config: pg.ClientConfig;
  readonly #schema: string;
  readonly #clock: Clock | undefined;
  readonly #pool: pg.Pool;
  readonly #urgentPool: pg.Pool;
  readonly #setUp: Statement;
  readonly #prepared = new WeakMap<Statement, NamedQuery>();
  readonly #busyTimeoutMs: number;
  readonly #sockets = new Set<Socket>();
  #abandoned = false;
  /** A pooler gives each transaction another server connection, which lacks what the last one prepared. */
  #pooled = false;
  #notifier: Notifier | undefined;

  constructor({ url, schema, poolSize, stallTimeoutMs }: PostgresTarget, { busyTimeoutMs, clock }: Surroundings) {
    this.dialect = postgresDialect(schema);
    this.lanes = Math.max(1, Math.min(maxLanes, poolSize - 1));
    this.#schema = schema;
    this.#clock = clock;
    this.#busyTimeoutMs = busyTimeoutMs;
    this.#config = {
      connectionString: url,
      fallback_application_name: 'waybill',
      connectionTimeoutMillis: busyTimeoutMs,
      // A server that vanishes without closing its connections would otherwise hold a lane for good.
      query_timeout: busyTimeoutMs + 60_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      stream: () => this.#createSocket(),
    };
    // The pool drops an idle connection that fails, and the next transaction opens another.
    this.#pool = new pg.Pool({ ...this.#config, max: poolSize }).on('error', () => {});
    this.#urgentPool = new pg.Pool({ ...this.#config, max: 1 }).on('error', () => {});
    this.#setUp = setUpStatement({
      ...planning,
      idle_in_transaction_session_timeout: stallTimeoutMs,
      tcp_user_timeout: stallTimeoutMs,
    });
  }

  async begin(access: Access, racesLost: number): Promise<Session> {
    if (this.#abandoned) throw closedError();
    const client = await (access === 'urgent' ? this.#urgentPool : this.#pool).connect().catch((error) => {
      throw explain(error);
    });
    if (this.#pooled) preparedOn.delete(client.connection);
    const soonMs = Math.min(lockWaitMs.first * 2 ** racesLost, lockWaitMs.most) * (0.5 + Math.random());
    const lockTimeoutMs = Math.ceil(Math.min(access === 'write' ? soonMs : Infinity, this.#busyTimeoutMs));
    const session = new PostgresSession(client, this.#prepare, access === 'read');
    // Beginning waits for no lock, so only a server that has gone silent takes long over it.
    const silence = setTimeout(
      () => client.connection.stream.destroy(new Error('it does not answer')),
      this.#busyTimeoutMs,
    );
    try {
      session.send(access === 'read' ? beginRead : beginWrite, {});
      const [server] = (await session.query(this.#setUp, { lockTimeoutMs })) as [{ now: number; encoding: string }];
      checkEncoding(server.encoding);
      session.now = Math.floor(this.#clock?.now() ?? server.now);
      return session;
    } catch (error) {
      await session.rollback();
      throw error;
    } finally {
      clearTimeout(silence);
    }
  }

  lostRace(error: unknown, elapsedMs: number): boolean {
    const state = sqlStateOf(error);
    this.#pooled ||= state === unknownStatement;
    return [deadlock, lockTimeout, unknownStatement].includes(state ?? '') && elapsedMs < this.#busyTimeoutMs;
  }

  subscribe(hear: RemoteNotice): void {
    this.#notifier = new Notifier({ ...this.#config, pipeline: true }, this.#schema, hear);
  }

  publish(topics: string[]): void {
    this.#notifier?.publish(topics);
  }

  abandon(): void {
    this.#abandoned = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  async close(): Promise<void> {
    await Promise.all([this.#notifier?.close(), this.#pool.end(), this.#urgentPool.end()]);
  }

  #createSocket(): Socket {
    const socket = new Socket().once('close', () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    // A transaction that was waiting for a free connection is given a new one.
    if (this.#abandoned) setImmediate(() => socket.destroy());
    return socket;
  }

  readonly #prepare = (statement: Statement): NamedQuery =>
    this.#prepared.getOrInsertComputed(statement, () => {
      const { sql: text, parameters } = statement.compile(this.dialect);
      return { name: `waybill_${hash('sha256', text).slice(0, 24)}`, text, parameters };
    });
}

export function checkEncoding(encoding: string): void {
  if (encoding === 'UTF8' || encoding === 'SQL_ASCII') return;
  throw new WaybillError(
    'INCOMPATIBLE_DATABASE',
    `This database's encoding is ${encoding}, which can't hold all text. Use one created with ENCODING 'UTF8'.`,
  );
}
