import { Bell } from '../support/bell.js';
import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { onAbort } from '../support/signals.js';
import type { Database } from './database.js';

/** How soon a task looks again when it has nothing to do and no reason to expect more. */
export const idleMs = 1000;
/** The same, for a task that notices wake, or whose work can wait. */
export const longIdleMs = 5000;

/**
 * A small background duty. Every open engine runs every task, so a task must be safe beside itself.
 * It reads first, and writes only a bounded batch, and only if there is work.
 */
export interface UpkeepTask {
  /** A notice on this topic starts the next pass at once. */
  topic?: string;
  /** Makes one pass, and gives the milliseconds until the next. */
  run(db: Database): Promise<number>;
}

/** Repeats `task` until the database closes. */
export async function keepUp(task: UpkeepTask, db: Database, clock: Clock, report: Report): Promise<void> {
  const bell = new Bell();
  onAbort(db.closing, bell.ring);
  if (task.topic) db.notices.listen(task.topic, bell.ring);

  while (!db.closing.aborted) {
    const delayMs = await task.run(db).catch((error) => {
      if (!db.closing.aborted) report(error);
      return idleMs;
    });
    if (delayMs > 0) await bell.wait(delayMs, clock);
  }
}
