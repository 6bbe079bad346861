import { type Clock, systemClock } from './clock.js';
import { abortError } from './errors.js';

type Listener = (signal: AbortSignal) => void;

/** Thousands of waits may share a signal, whose own list of listeners is slow, and warns past ten. */
const listenersOf = new WeakMap<AbortSignal, Set<Listener>>();

/** Calls `listener` when `signal` aborts, at once if it has. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: Listener): () => void {
  if (signal?.aborted) listener(signal);
  if (!signal || signal.aborted) return () => {};
  const listeners: Set<Listener> = listenersOf.getOrInsertComputed(signal, () => {
    signal.addEventListener('abort', () => {
      for (const each of listeners) each(signal);
    });
    return new Set<Listener>();
  });
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** A controller that also aborts when any of `signals` does. Abort it when it is done with, so that they let go of it. */
export function follow(...signals: (AbortSignal | undefined)[]): AbortController {
  const controller = new AbortController();
  const unfollows = signals.map((signal) => onAbort(signal, ({ reason }) => controller.abort(reason)));
  onAbort(controller.signal, () => {
    for (const unfollow of unfollows) unfollow();
  });
  return controller;
}

/** How long a closing client gives each last call. If one doesn't get through, upkeep does the same a little later. */
export const farewellMs = 500;

/** Waits for `work`, but no longer than `limitMs`. True if it finished. */
export async function finishesWithin(limitMs: number, work: Promise<unknown>): Promise<boolean> {
  const decided = new AbortController();
  try {
    return await Promise.race([work.then(() => true), pause(limitMs, decided.signal).then(() => false)]);
  } finally {
    decided.abort();
  }
}

/** Resolves after `delayMs`, or sooner if `signal` aborts. */
export async function pause(delayMs: number, signal?: AbortSignal, clock: Clock = systemClock): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const stops = [clock.after(delayMs, resolve), onAbort(signal, () => resolve())];
  await promise;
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
