import { asWaybillError, duplicateError, messageOf, WaybillError } from '../../support/errors.js';

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

export function isBusy(error: unknown): boolean {
  return codeOf(error).startsWith('SQLITE_BUSY');
}

/** Explains an error of SQLite, or of the file system under it. */
export function explain(cause: unknown, file: string): WaybillError {
  const code = codeOf(cause);
  if (cause instanceof WaybillError || !code) return asWaybillError(cause);
  if (isBusy(cause)) {
    return new WaybillError(
      'DATABASE_LOCKED',
      `Another process has held the write lock on ${file} for longer than busyTimeout. ` +
        'It may be stopped, or paused in a debugger: resume it or end it.',
    );
  }
  if (['SQLITE_FULL', 'SQLITE_IOERR_SHMSIZE', 'ENOSPC'].includes(code)) {
    return new WaybillError('DISK_FULL', `The disk that holds ${file} is full. Free some space, and work goes on.`, {
      cause,
    });
  }
  if (code === 'SQLITE_CONSTRAINT_UNIQUE' || code === 'SQLITE_CONSTRAINT_PRIMARYKEY') return duplicateError(cause);
  if (code === 'SQLITE_NOTADB') {
    return new WaybillError('INCOMPATIBLE_DATABASE', `${file} is not a database. Choose another folder.`, { cause });
  }
  return new WaybillError(
    'STORAGE_FAILED',
    `SQLite failed on ${file}: ${messageOf(cause)} (${code}). Check the disk and the folder's permissions.`,
    { cause },
  );
}
