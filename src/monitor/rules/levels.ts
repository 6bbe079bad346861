import type { Transaction } from '../../db/transaction.js';
import type { Counts } from '../../queue/messages.js';
import { toCounts, totals } from '../../queue/rules/counts.js';
import { type Caller, canSee } from '../../support/service.js';
import { type Level, statement } from '../tables.js';

/** A queue as it is now, and how that differs from its mark. */
export interface Reading {
  queue: string;
  counts: Counts;
  level: Level;
  change: Level;
  markedAt: number;
}

const selectTotals = statement((db) => totals(db));
const selectMarks = statement((db) => db.selectFrom('historyMarks').selectAll());
const selectNames = statement((db) =>
  db
    .selectFrom('jobCounts')
    .select('queue')
    .union(db.selectFrom('jobCountDeltas').select('queue'))
    .union(db.selectFrom('schedules').select('queue')),
);

/** Of every queue that has ever held a job. It reads the counts, so its cost doesn't grow with the jobs. */
export async function takeReadings(tx: Transaction): Promise<Reading[]> {
  const [rows, marks] = await Promise.all([tx.all(selectTotals, {}), tx.all(selectMarks, {})]);
  const markOf = new Map(marks.map((mark) => [mark.queue, mark]));

  return [...Map.groupBy(rows, ({ queue }) => queue)].map(([queue, states]) => {
    const counts = toCounts(states);
    const entered = (state: string) => states.find((row) => row.state === state)?.entered ?? 0;
    const level = { queue, done: entered('done'), dead: entered('dead'), backlog: counts.waiting + counts.blocked };
    const mark = markOf.get(queue);
    const since = (name: 'done' | 'dead' | 'backlog') => level[name] - (mark?.[name] ?? 0);
    const change = { queue, done: since('done'), dead: since('dead'), backlog: since('backlog') };
    return { queue, counts, level, change, markedAt: mark?.at ?? 0 };
  });
}

/** For a statement to filter by, so that not even a page's length tells of other queues. */
export async function visibleQueues(tx: Transaction, caller: Caller): Promise<string[]> {
  return (await tx.all(selectNames, {})).map(({ queue }) => queue).filter((queue) => canSee(caller, queue));
}
