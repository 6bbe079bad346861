import type { Dialect } from './dialect.js';
import type { Row, Statement } from './statement.js';

/**
 * `read` sees one snapshot. `urgent` is a write that must not queue behind other writes' locks.
 */
export type Access = 'read' | 'write' | 'urgent';

/** Statements run in the order sent. After one fails, every later one and the commit fail with the same error. */
export interface Queries {
  /** The database's time when the transaction began. */
  readonly now: number;
  /** Whether waiting for a reply costs a round trip. */
  readonly remote: boolean;
  query(statement: Statement, params: Row): Promise<Row[]>;
  /** Sends a statement without waiting for it. */
  send(statement: Statement, params: Row): void;
}

/** One open transaction. */
export interface Session extends Queries {
  /** Resolves once the transaction is on disk. If it rejects, the session has ended too. */
  commit(): Promise<void>;
  rollback(): Promise<void>;
}

/** Told of commits by other processes: the topic if it is known, else undefined. */
export type RemoteNotice = (topic: string | undefined) => void;

/** All that differs in how the two databases are reached. Every error is a WaybillError. */
export interface Driver {
  readonly dialect: Dialect;
  /** How many write transactions are worth having open at once. */
  readonly lanes: number;
  /** `racesLost` counts the earlier tries of the same transaction. */
  begin(access: Access, racesLost: number): Promise<Session>;
  /** True if the transaction that failed with `error` only lost a race, and has time left to run again. */
  lostRace(error: unknown, elapsedMs: number): boolean;
  subscribe(hear: RemoteNotice): void;
  /** Tells other processes of a commit. This may be lost, since they also poll. */
  publish(topics: string[]): void;
  /** Fails whatever is waiting for a lock or a reply, now and from now on. */
  abandon(): void;
  close(): Promise<void>;
}
