/** The source of time for due times, leases, timeouts and retention. Tests pass their own. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /**
   * Calls back once after `delayMs`, unless the returned function is called first. A timer in the
   * `background` doesn't keep the process alive.
   */
  after(delayMs: number, callback: () => void, options?: { background: boolean }): () => void;
}

/** What is left of a wait that was worked out at `since`. A test's clock may have jumped in between. */
export function remainderMs(clock: Clock, since: number, waitMs: number): number {
  return waitMs - Math.max(0, clock.now() - since);
}

/** Node fires a longer timer at once. */
const maxTimerMs = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),

  after(delayMs, callback, options) {
    let timer: NodeJS.Timeout;
    const arm = (leftMs: number) => {
      timer = leftMs > maxTimerMs ? setTimeout(arm, maxTimerMs, leftMs - maxTimerMs) : setTimeout(callback, leftMs);
      if (options?.background) timer.unref();
    };
    arm(delayMs);
    return () => clearTimeout(timer);
  },
};
