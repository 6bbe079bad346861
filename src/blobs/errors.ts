import { messageOf, WaybillError } from '../support/errors.js';
import { quote } from '../support/names.js';

export function unknownBlobError(blob: string): WaybillError {
  return new WaybillError('NOT_FOUND', `There is no blob ${quote(blob)}. It was never put, or has been deleted.`);
}

export function damagedError(blobId: string): WaybillError {
  return new WaybillError(
    'DAMAGED',
    `The blob ${blobId} is damaged: one of its chunks is missing or has changed. Put the same content again to heal it.`,
  );
}

export function lapsedUploadError(): WaybillError {
  return new WaybillError('EXPIRED', 'This upload is incomplete, or was silent for too long. Put the content again.');
}

/** Explains a failure of the caller's own file or stream. `doing` is as in "read the source". */
export function fileError(doing: string, cause: unknown): WaybillError {
  if (cause instanceof WaybillError) return cause;
  const code = (cause as NodeJS.ErrnoException | undefined)?.code === 'ENOSPC' ? 'DISK_FULL' : 'FILE_FAILED';
  return new WaybillError(code, `Can't ${doing}: ${messageOf(cause)}.`, { cause });
}
