import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { Database } from './database.js';

export interface SqliteTarget {
  kind: 'sqlite';
  file: string;
  create: boolean;
  /** Checkpoint on a thread of its own. */
  threads: boolean;
  /** Added to the defaults, for a file with needs of its own. */
  pragmas?: string[];
}

export interface PostgresTarget {
  kind: 'postgres';
  url: string;
  schema: string;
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

/** Loads only the driver that `target` needs. */
export async function connect(target: Target, surroundings: Surroundings): Promise<Database> {
  if (target.kind === 'postgres') {
    const { PostgresDriver } = await import('./postgres/driver.js');
    return new Database(new PostgresDriver(target, surroundings));
  }
  const { SqliteDriver } = await import('./sqlite/driver.js');
  return new Database(await SqliteDriver.open(target, surroundings));
}
