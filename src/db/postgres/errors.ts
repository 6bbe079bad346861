import { duplicateError, messageOf, WaybillError } from '../../support/errors.js';

/** The SQLSTATE behind an error that `explain` made. */
export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof Error ? stateOf(error.cause) : undefined;
}

/** By its shape, since an application's client may come from another copy of `pg`. */
function stateOf(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}

/**
 * Connection trouble, shutdown and start-up, too many connections, a transaction timed out for
 * stalling, and a primary that has become a read-only standby.
 */
const passing = /^(08|57P0|53300|25P03|25006)/;

export function explain(cause: unknown): WaybillError {
  if (cause instanceof WaybillError) return cause;
  const state = stateOf(cause);
  const said = messageOf(cause);

  if (state === undefined || passing.test(state)) {
    return new WaybillError('UNAVAILABLE', `PostgreSQL can't be reached: ${said}. Check that it runs, and the URL.`, {
      cause,
    });
  }
  if (state === '23505') return duplicateError(cause);
  if (state === '40P01') {
    return new WaybillError(
      'DATABASE_LOCKED',
      'Two PostgreSQL transactions waited for each other. Run this one again.',
      { cause },
    );
  }
  if (state === '55P03') {
    return new WaybillError(
      'DATABASE_LOCKED',
      'Another PostgreSQL session has held a lock for longer than busyTimeout. Find it in pg_stat_activity and end it.',
      { cause },
    );
  }
  if (state === '53100') {
    return new WaybillError('DISK_FULL', "PostgreSQL's disk is full. Free some space, and work goes on.", { cause });
  }
  if (/^(28|3D)/.test(state)) {
    return new WaybillError('INVALID_ARGUMENT', `PostgreSQL refused the connection: ${said}. Check the URL.`, {
      cause,
    });
  }
  return new WaybillError('STORAGE_FAILED', `PostgreSQL failed: ${said} (${state}). Its log may say more.`, { cause });
}
