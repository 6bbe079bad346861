import type { Statement } from './statement.js';
import type { Transaction } from './transaction.js';
import { longIdleMs, type UpkeepTask } from './upkeep.js';

/** How long to leave due rows to another process that has locked them. */
export const contendedMs = 20;

/** A task that sleeps until the time that `selectNext` gives. `handleDue` gives how many rows it dealt with. */
export function whenDue(
  topic: string,
  selectNext: Statement<unknown, { at: number | null }>,
  handleDue: (tx: Transaction) => Promise<number>,
): UpkeepTask {
  return {
    topic,
    async run(db) {
      const untilNextMs = await db.read(async (tx) => ((await tx.first(selectNext, {}))?.at ?? Infinity) - tx.now);
      if (untilNextMs > 0) return Math.min(untilNextMs, longIdleMs);
      return (await db.write(handleDue)) > 0 ? 0 : contendedMs;
    },
  };
}
