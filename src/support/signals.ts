import { type Clock, systemClock } from './clock.js';
import { abortError } from './errors.js';

/** Calls `listener` when `signal` aborts, at once if it has. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: (signal: AbortSignal) => void): () => void {
  if (!signal) return () => {};
  const aborted = () => listener(signal);
  if (signal.aborted) aborted();
  else signal.addEventListener('abort', aborted, { once: true });
  return () => signal.removeEventListener('abort', aborted);
}

/** Resolves after `delayMs`, or sooner if `signal` aborts. */
export async function pause(delayMs: number, signal?: AbortSignal, clock: Clock = systemClock): Promise<void> {
  const stops: (() => void)[] = [];
  await new Promise<unknown>((resolve) => {
    stops.push(
      clock.after(delayMs, () => resolve(undefined)),
      onAbort(signal, resolve),
    );
  });
  for (const stop of stops) stop();
}

/** Runs `work` with a signal that follows `signal`, and also aborts with `reason()` after `timeoutMs`. */
export async function withTimeout<T>(
  { timeoutMs, signal, reason }: { timeoutMs: number; signal?: AbortSignal; reason(): unknown },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const unfollow = onAbort(signal, (aborted) => controller.abort(aborted.reason));
  const cancel = systemClock.after(timeoutMs, () => controller.abort(reason()));
  try {
    return await work(controller.signal);
  } finally {
    unfollow();
    cancel();
  }
}

/** Settles as `work` does, unless `signal` aborts first. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const unfollow = onAbort(signal, () => reject(abortError(signal)));
    work.then(resolve, reject).finally(unfollow);
  });
}

/** Like `withTimeout`, for a wait whose time running out is no failure. It then gives undefined. */
export async function waitUpTo<T>(timeoutMs: number, signal: AbortSignal, wait: (signal: AbortSignal) => Promise<T>) {
  const timedOut = Symbol();
  try {
    return await withTimeout({ timeoutMs, signal, reason: () => timedOut }, wait);
  } catch (error) {
    if (error instanceof Error && error.cause === timedOut) return undefined;
    throw error;
  }
}
