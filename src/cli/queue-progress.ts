import type { JobCounts, Queue } from '../index.js';
import { barOf, eraseBar, redraw, redrawMs } from './progress-bar.js';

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
    eraseBar();
  };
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
