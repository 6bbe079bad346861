import { Bell } from '../support/bell.js';
import { remainderMs } from '../support/clock.js';
import { abortError } from '../support/errors.js';
import { onAbort } from '../support/signals.js';
import type { Context } from './part.js';

/**
 * Repeats `look` until it gives a result. A number instead is the longest wait before the next look,
 * which a notice on any of `topics` cuts short. For a crowd of like waits, `Waiters` is cheaper.
 */
export async function watch<Result extends object>(
  { db, clock }: Pick<Context, 'db' | 'clock'>,
  topics: string[],
  signal: AbortSignal,
  look: () => Promise<Result | number>,
): Promise<Result> {
  const bell = new Bell();
  const stops = [
    ...topics.map((topic) => db.notices.listen(topic, bell.ring)),
    onAbort(signal, bell.ring),
    onAbort(db.closing, bell.ring),
  ];
  try {
    for (;;) {
      const startedAt = clock.now();
      const found = await look();
      if (typeof found !== 'number') return found;
      await bell.wait(Math.max(0, remainderMs(clock, startedAt, found)), clock);
      if (signal.aborted) throw abortError(signal);
    }
  } finally {
    for (const stop of stops) stop();
  }
}
