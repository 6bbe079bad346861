import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { Database } from './database.js';
import type { Chore } from './transaction.js';

export interface SqliteTarget {
  kind: 'sqlite';
  /** Absent for a database in memory. */
  file?: string;
  create: boolean;
  /** Checkpoint on a thread of its own. */
  threads: boolean;
  /** Added to the defaults, for a file with needs of its own. */
  pragmas?: string[];
  pageBytes?: number;
}

export interface PostgresTarget {
  kind: 'postgres';
  url: string;
  schema: string;
  create: boolean;
  poolSize: number;
  /** The server ends a transaction whose process has been silent for this long. */
  stallTimeoutMs: number;
}

export type Target = SqliteTarget | PostgresTarget;

export interface Surroundings {
  /** How long a transaction waits for another's lock. */
  busyTimeoutMs: number;
  /** Replaces the database's own clock. */
  clock?: Clock;
  report: Report;
}

/** A `pg` client inside a transaction, or anything with its `query`. */
export interface SqlClient {
  query(text: string, values?: unknown[]): Promise<{ rows: object[]; fields?: { name: string; dataTypeID: number }[] }>;
}

/** The way to run rules inside an application's own PostgreSQL transactions. */
export async function borrow(schema: string, chores: Chore[], clock: Clock | undefined) {
  const { Borrower } = await import('./postgres/borrowed.js');
  return new Borrower(schema, chores, clock);
}

const drivers = {
  postgres: () => import('./postgres/driver.js'),
  sqlite: () => import('./sqlite/driver.js'),
};

export async function loadDriver(kind: Target['kind']): Promise<void> {
  await drivers[kind]();
}

/** Loads only the driver that `target` needs. */
export async function connect(target: Target, surroundings: Surroundings): Promise<Database> {
  if (target.kind === 'postgres') {
    const { PostgresDriver } = await drivers.postgres();
    return new Database(new PostgresDriver(target, surroundings));
  }
  const { SqliteDriver } = await drivers.sqlite();
  return new Database(await SqliteDriver.open(target, surroundings));
}
