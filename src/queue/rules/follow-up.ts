import type { Chore, Transaction } from '../../db/transaction.js';
import { getOrCreate } from '../../support/groups.js';
import { hasEnded } from '../states.js';
import { topics } from '../topics.js';
import { appendCounts, Tally } from './counts.js';
import { advanceLines } from './lines.js';
import { type Change, changes } from './transition.js';

/** Whatever must follow a change of state hooks in here, inside the same transaction. */
export const followUp: Chore<Change> = {
  backlog: changes,

  async run(tx, changed) {
    countAndAnnounce(tx, changed);

    const lines = new Map<string, Set<string>>();
    for (const { to, jobs } of changed) {
      if (to !== 'blocked' && to !== 'deleted' && !hasEnded(to)) continue;
      for (const { queue, state, line } of jobs) {
        if (line && (to === 'blocked' || !hasEnded(state))) getOrCreate(lines, queue, () => new Set()).add(line);
      }
    }
    for (const [queue, stirred] of lines) await advanceLines(tx, queue, stirred);
  },
};

function countAndAnnounce(tx: Transaction, changed: Change[]): void {
  const tally = new Tally();
  for (const { to, jobs, existed } of changed) {
    for (const { queue, state } of jobs) {
      if (existed) tally.add(queue, state, -1, 0);
      if (to !== 'deleted') tally.add(queue, to, 1, 1);
    }
    if (to === 'deleted') for (const { queue } of jobs) tx.notify(topics.ended(queue));
  }

  const rows = tally.rows();
  appendCounts(tx, rows);
  for (const { queue, state, entered } of rows) {
    if (entered === 0) continue;
    if (state === 'waiting') tx.notify(topics.ready(queue));
    else if (state === 'delayed') tx.notify(topics.delayed);
    else if (hasEnded(state)) tx.notify(topics.ended(queue));
  }
}
