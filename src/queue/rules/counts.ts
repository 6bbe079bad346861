import type { Kysely } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Counts } from '../messages.js';
import { type JobState, jobStates } from '../states.js';
import { bulk, type Count, statement, type Tables } from '../tables.js';

/** Sums changes of count by queue and state. */
export class Tally {
  readonly #byQueue = new Map<string, Partial<Record<JobState, Count>>>();

  add(queue: string, state: JobState, count: number, entered: number): void {
    const counts = this.#byQueue.getOrInsertComputed(queue, () => ({}));
    counts[state] ??= { queue, state, count: 0, entered: 0 };
    counts[state].count += count;
    counts[state].entered += entered;
  }

  rows(): Count[] {
    return [...this.#byQueue.values()].flatMap((counts) => Object.values(counts));
  }
}

export const countColumns = { queue: 'text', state: 'text', count: 'integer', entered: 'integer' } as const;

const insertDeltas = bulk(countColumns, (db, input) =>
  db
    .insertInto('jobCountDeltas')
    .columns(['queue', 'state', 'count', 'entered'])
    .expression(db.selectFrom(input).selectAll()),
);

export function appendCounts(tx: Transaction, rows: Count[]): void {
  tx.run(insertDeltas, { rows });
}

/** Every count, with the deltas that are not yet folded into it. */
export function totals(db: Kysely<Tables>) {
  const columns = ['queue', 'state', 'count', 'entered'] as const;
  const parts = db.selectFrom('jobCounts').select(columns).unionAll(db.selectFrom('jobCountDeltas').select(columns));
  return db
    .selectFrom(parts.as('parts'))
    .select(({ fn }) => [
      'queue',
      'state',
      fn.sum<number>('count').as('count'),
      fn.sum<number>('entered').as('entered'),
    ])
    .groupBy(['queue', 'state']);
}

const selectOfQueue = statement((db, $: Params<{ queue: string }>) => totals(db).where('queue', '=', $.queue));
export const selectTotals = statement((db) => totals(db));

export async function countJobs(tx: Transaction, queue: string): Promise<Counts> {
  return toCounts(await tx.all(selectOfQueue, { queue }));
}

export async function countAllJobs(tx: Transaction): Promise<Count[]> {
  return (await tx.all(selectTotals, {})).filter(({ count }) => count !== 0);
}

export function toCounts(rows: Count[]): Counts {
  const counts = Object.fromEntries(jobStates.map((state) => [state, 0])) as Counts;
  for (const { state, count } of rows) counts[state] = count;
  return counts;
}
