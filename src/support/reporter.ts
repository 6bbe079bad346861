import { asWaybillError, type Report, type WaybillError } from './errors.js';

/** An outage fails every retry in the same way. */
const repeatAfterMs = 10_000;
const maxRemembered = 100;

function print(error: WaybillError): void {
  console.error(`waybill: ${error.code}: ${error.message}`);
}

/** Passes background trouble to `onError`, without repeating itself, and outside the code that met it. */
export function createReporter(onError: (error: WaybillError) => void = print): Report {
  const reportedAt = new Map<string, number>();
  return (trouble) => {
    const error = asWaybillError(trouble);
    // Background work that a close cuts short is no trouble.
    if (error.code === 'CLOSED') return;
    const now = performance.now();
    if (now - (reportedAt.get(error.message) ?? -Infinity) < repeatAfterMs) return;
    if (reportedAt.size >= maxRemembered) reportedAt.clear();
    reportedAt.set(error.message, now);
    queueMicrotask(() => onError(error));
  };
}
