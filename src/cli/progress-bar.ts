import type { Progress } from '../index.js';
import { formatBytes } from '../support/limits.js';
import { clearLine } from './terminal.js';

export const redrawMs = 200;
const barWidth = 24;

/** Draws how far a file has come, if stderr is a terminal. */
export function showTransfer(): (progress: Progress) => void {
  const startedAt = performance.now();
  let drawnAt = -Infinity;
  return ({ bytes, total }) => {
    const now = performance.now();
    if (!process.stderr.isTTY || now - drawnAt < redrawMs) return;
    drawnAt = now;
    const amount = total ? `${barOf(bytes, total)} ${formatBytes(bytes)} of ${formatBytes(total)}` : formatBytes(bytes);
    redraw(`${amount}  ${formatBytes((1000 * bytes) / (now - startedAt))}/s`);
  };
}

export function eraseBar(): void {
  process.stderr.write(clearLine);
}

export function redraw(line: string): void {
  process.stderr.write(clearLine + line.slice(0, (process.stderr.columns || 80) - 1));
}

export function barOf(done: number, total: number): string {
  const filled = total === 0 ? 0 : Math.floor(barWidth * Math.min(1, done / total));
  return '█'.repeat(filled).padEnd(barWidth, '░');
}
