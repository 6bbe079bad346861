import { rawStatement } from './statement.js';
import type { Transaction } from './transaction.js';

// Sequence numbers can commit out of order on PostgreSQL, so a reader that follows them skips rows.
// Instead a writer stores `changeMark` in its rows, and a reader takes the rows whose mark is at
// least its cursor and below `changeHorizon`, then moves its cursor to that horizon.

const selectMark = rawStatement((dialect) => dialect.changeMark);
const selectHorizon = rawStatement((dialect) => dialect.changeHorizon);

/** The number to store with a write that watchers follow. */
export async function changeMark(tx: Transaction): Promise<number> {
  return ((await tx.first(selectMark, {})) as { mark: number }).mark;
}

/** Every write with a lower mark is visible to this read, or will never commit. */
export async function changeHorizon(tx: Transaction): Promise<number> {
  return ((await tx.first(selectHorizon, {})) as { mark: number }).mark;
}
