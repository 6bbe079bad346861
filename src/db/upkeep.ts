import { setImmediate as nextTurn } from 'node:timers/promises';
import { Bell } from '../support/bell.js';
import { type Clock, remainderMs } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import { onAbort, pause } from '../support/signals.js';
import type { Database } from './database.js';

/** How soon a task looks again when it has nothing to do and no reason to expect more. */
export const idleMs = 1000;
/** The same, for a task that notices wake, or whose work can wait. */
export const longIdleMs = 5000;
const earlyMs = 5;

/** How long a task rests after a look that found nothing. One that grows with the data is then made less often. */
export function restAfter(lookMs: number): number {
  return Math.min(Math.max(idleMs, 100 * lookMs), 30_000);
}

/** Says whether this engine is elected to do the housekeeping. */
export type Leads = () => Promise<boolean>;

/**
 * A small background duty. It reads first, and writes only a bounded batch, and only if there is work.
 * Every open engine runs what can't wait, and housekeeping is left to the one that `leads`. Either
 * way a task must be safe beside itself.
 */
export interface UpkeepTask {
  /** A notice on this topic starts the next pass at once. */
  topic?: string;
  /** The least time between passes, for a task whose look is costly. Notices can come with every commit. */
  gapMs?: number;
  /** Makes one pass, and gives the milliseconds until the next. */
  run(db: Database, leads: Leads): Promise<number>;
}

/** Cuts a long wait short, to end on a whole second. Idle tasks then wake together, and share one read. */
function inStep(startedAt: number, waitMs: number): number {
  // A timer may fire a moment early, and must not then be set for that same second.
  const overMs = ((startedAt + waitMs + earlyMs) % idleMs) - earlyMs;
  return waitMs < idleMs ? waitMs : waitMs - Math.max(0, overMs);
}

/** Repeats `task` until the database closes. */
export async function keepUp(
  task: UpkeepTask,
  { db, clock }: { db: Database; clock: Clock },
  leads: Leads,
  report: Report,
): Promise<void> {
  const bell = new Bell();
  onAbort(db.closing, bell.ring);
  if (task.topic) db.notices.listen(task.topic, bell.ring);

  while (!db.closing.aborted) {
    const startedAt = clock.now();
    const waitMs = await task.run(db, leads).catch((error) => {
      if (!db.closing.aborted) report(error);
      return idleMs;
    });
    if (task.gapMs) await pause(task.gapMs, db.closing);
    const leftMs = remainderMs(clock, startedAt, inStep(startedAt, waitMs));
    if (leftMs > 0) await bell.wait(leftMs, clock);
    else await nextTurn();
  }
}
