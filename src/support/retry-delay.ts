/** How long to wait before reaching for a database or server again, after `failures` in a row. */
export function retryDelayMs(failures: number): number {
  return Math.min(25 * 2 ** failures, 1000) * (0.5 + Math.random() / 2);
}
