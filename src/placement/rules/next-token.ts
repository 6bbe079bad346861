import type { Transaction } from '../../db/transaction.js';

/** How long the last token of a free key or a vacant election is remembered. */
export const tokenMemoryMs = 86_400_000;

/** A token is never below the time, so tokens go on rising after the last one has been forgotten. */
export function nextToken(tx: Transaction, last: number | undefined): number {
  return Math.max((last ?? 0) + 1, tx.now);
}
