import type { Stage } from '../operations/progress.js';
import { formatBytes } from '../support/limits.js';
import { barOf, redraw, redrawMs } from './progress-bar.js';

const logEveryMs = 10_000;

const labels: Record<Stage['name'], string> = {
  database: 'Copying the database',
  rows: 'Copying rows',
  comparing: 'Comparing rows',
  blobs: 'Copying files',
};

/** Draws a bar if stderr is a terminal. If not, and `logs`, it writes a line as each stage ends, and now and then. */
export function showStages(logs: boolean): (stage: Stage) => void {
  const { isTTY } = process.stderr;
  let shown = { name: '', at: 0, done: 0 };
  return ({ name, unit, done, total }) => {
    const at = performance.now();
    if (name !== shown.name) shown = { name, at: isTTY ? -Infinity : at, done: -1 };
    if (done === shown.done || (done < total && at - shown.at < (isTTY ? redrawMs : logEveryMs))) return;
    shown = { name, at, done };
    const show = (amount: number) => (unit === 'bytes' ? formatBytes(amount) : amount.toLocaleString('en-US'));
    const amounts = `${show(done)} of ${show(total)}`;
    if (isTTY) redraw(`${barOf(done, total)} ${labels[name]}: ${amounts}`);
    else if (logs) process.stderr.write(`${labels[name]}: ${amounts}\n`);
  };
}
