import type { Duration, RunOptions } from '../index.js';

/** The flags that `add` and `schedules set` share. */
export interface RunFlags extends Omit<RunOptions, 'backoff'> {
  backoff?: Duration;
  startBy?: Duration;
}

export function toRunOptions({ priority, attempts, timeout, key, startBy, backoff }: RunFlags) {
  return { priority, attempts, timeout, key, startBy, backoff: backoff === undefined ? backoff : { delay: backoff } };
}
