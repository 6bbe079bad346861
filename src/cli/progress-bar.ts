import type { JobCounts, Progress, Queue } from '../index.js';
import { formatBytes } from '../support/limits.js';
import { clearLine } from './terminal.js';

export const redrawMs = 200;
const barWidth = 24;

/** Draws how far the queue has come since `before`, if stderr is a terminal. Returns the way to erase it. */
export function showProgress(queue: Queue, before: JobCounts): () => void {
  if (!process.stderr.isTTY) return () => {};
  const startedAt = performance.now();
  let showing = true;

  const draw = (counts: JobCounts) => {
    if (!showing) return;
    redraw(describe(counts, before, (performance.now() - startedAt) / 1000));
    timer.refresh();
  };
  // The worker reports an outage, so the bar only stands still.
  const timer = setTimeout(() => queue.counts().then(draw, () => timer.refresh()), redrawMs).unref();
  draw(before);

  return () => {
    showing = false;
    clearTimeout(timer);
    process.stderr.write(clearLine);
  };
}

/** Draws how far a file has come, if stderr is a terminal. */
export function showTransfer() {
  const startedAt = performance.now();
  let drawnAt = -Infinity;
  return {
    draw({ bytes, total }: Progress): void {
      const now = performance.now();
      if (!process.stderr.isTTY || now - drawnAt < redrawMs) return;
      drawnAt = now;
      const amount = total
        ? `${barOf(bytes, total)} ${formatBytes(bytes)} of ${formatBytes(total)}`
        : formatBytes(bytes);
      redraw(`${amount}  ${formatBytes((1000 * bytes) / (now - startedAt))}/s`);
    },
    erase: () => process.stderr.write(clearLine),
  };
}

export function redraw(line: string): void {
  process.stderr.write(clearLine + line.slice(0, (process.stderr.columns || 80) - 1));
}

export function barOf(done: number, total: number): string {
  const filled = total === 0 ? 0 : Math.floor(barWidth * Math.min(1, done / total));
  return '█'.repeat(filled).padEnd(barWidth, '░');
}

function describe(counts: JobCounts, before: JobCounts, seconds: number): string {
  const dead = Math.max(0, counts.dead - before.dead);
  const ended = Math.max(0, counts.done - before.done) + dead;
  const total = ended + counts.waiting + counts.running + counts.delayed;
  return [
    `${barOf(ended, total)} ${ended}/${total}`,
    ended > 0 && `${(ended / seconds).toFixed(1)}/s`,
    `${counts.running} running`,
    counts.delayed > 0 && `${counts.delayed} delayed`,
    dead > 0 && `${dead} dead`,
  ]
    .filter(Boolean)
    .join('  ');
}
