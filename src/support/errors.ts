export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'INVALID_PAYLOAD'
  | 'TOO_LARGE'
  | 'UNAUTHENTICATED'
  | 'PERMISSION_DENIED'
  | 'OVERLOADED'
  | 'NOT_FOUND'
  | 'ALREADY_EXISTS'
  | 'JOB_DEAD'
  | 'JOB_CANCELLED'
  | 'JOB_TIMEOUT'
  | 'LEASE_LOST'
  | 'WORKER_LOST'
  | 'EXPIRED'
  | 'INPUT_FAILED'
  | 'NO_WORKER'
  | 'REPLACED'
  | 'FENCED'
  | 'HOOK_FAILED'
  | 'TIMEOUT'
  | 'ABORTED'
  | 'CLOSED'
  | 'DATABASE_LOCKED'
  | 'UNAVAILABLE'
  | 'DISK_FULL'
  | 'STORAGE_FAILED'
  | 'FILE_FAILED'
  | 'DAMAGED'
  | 'CLOCK_SKEW'
  | 'LINK_REFUSED'
  | 'FORWARDING_LOOP'
  | 'TOPIC_FULL'
  | 'RELEASE_FAILED'
  | 'INCOMPATIBLE_DATABASE'
  | 'INTERNAL';

/** Every failure that Waybill reports. `code` is stable; the message names cause and remedy. */
export class WaybillError extends Error {
  override readonly name = 'WaybillError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Throw this from a handler to end the job as dead, whatever attempts it has left. */
export class PermanentError extends Error {
  override readonly name: string = 'PermanentError';
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is WaybillError {
  return error instanceof WaybillError && codes.includes(error.code);
}

/** True if the same call may well succeed a little later. */
export function isPassing(error: unknown): error is WaybillError {
  return hasCode(error, 'UNAVAILABLE', 'OVERLOADED');
}

/** True if the disk is full, failing or locked. That may pass too, but somebody should hear of it. */
export function isStorageTrouble(error: unknown): error is WaybillError {
  return hasCode(error, 'DISK_FULL', 'STORAGE_FAILED', 'DATABASE_LOCKED');
}

/** True if the token is at fault, so that no repeat can succeed. */
export function isRefusal(error: unknown): error is WaybillError {
  return hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED');
}

/** Refuses a request unless `holds`. */
export function demand(holds: boolean, remedy: string): void {
  if (!holds) throw new WaybillError('INVALID_ARGUMENT', `${remedy}.`);
}

export function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

export function asWaybillError(error: unknown): WaybillError {
  if (error instanceof WaybillError) return error;
  return new WaybillError('INTERNAL', `Waybill hit a fault of its own: ${messageOf(error)}. Please report it.`, {
    cause: error,
  });
}

export function duplicateError(cause: unknown): WaybillError {
  return new WaybillError('ALREADY_EXISTS', `That is stored already (${messageOf(cause)}). Use another key.`, {
    cause,
  });
}

export function closedError(): WaybillError {
  return new WaybillError('CLOSED', 'This Waybill is closed. Call open() for a new one.');
}

/** What a call rejects with when its signal aborts. */
export function abortError({ reason }: AbortSignal): WaybillError {
  if (reason instanceof WaybillError) return reason;
  return new WaybillError('ABORTED', `The call was aborted by its signal: ${messageOf(reason)}`, { cause: reason });
}

/** Takes trouble that no call is waiting to hear of. */
export type Report = (error: unknown) => void;
