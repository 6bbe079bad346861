import { hasCode, isPassing, isRefusal, isStorageTrouble, type Report } from './errors.js';
import { retryDelayMs } from './retry-delay.js';
import { pause, untilAborted } from './signals.js';

/** Repeats a wait through any outage, until it ends or `signal` aborts. */
export async function outlastOutages<T>(wait: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  for (;;) {
    try {
      return await untilAborted(wait(), signal);
    } catch (error) {
      if (!isPassing(error) || signal?.aborted) throw error;
    }
  }
}

/**
 * The same for a standing wait, which writes as it goes. It also outlasts a full, failing or locked disk, as a worker
 * does, and reports that meanwhile.
 */
export async function outlastTrouble<T>(
  wait: () => Promise<T>,
  signal: AbortSignal | undefined,
  report: Report,
): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await outlastOutages(wait, signal);
    } catch (error) {
      if (!isStorageTrouble(error)) throw error;
      report(error);
    }
    await untilAborted(pause(retryDelayMs(failures), signal), signal);
  }
}

/** Repeats background work until it succeeds, `signal` aborts or the Waybill closes. Never rejects. */
export async function insist(work: () => Promise<unknown>, signal: AbortSignal, report: Report): Promise<void> {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      await work();
      return;
    } catch (error) {
      if (signal.aborted || hasCode(error, 'CLOSED')) return;
      report(error);
      if (isRefusal(error)) return;
    }
    await pause(retryDelayMs(failures), signal);
  }
}
