import { type Expression, sql } from 'kysely';
import type { InputColumns, InputRow, RowRef } from '../../db/dialect.js';
import type { Params, Statement } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { hasEnded, type JobState } from '../states.js';
import { bulk, type JobRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { appendCounts, Tally } from './counts.js';

interface Placed {
  id: string;
  queue: string;
  state: JobState;
}

/** A job that this transaction has locked. `state` is where it stands before the move. */
export interface Moving extends Placed {
  ref: RowRef;
}

/** One arrow of the state machine, and the write that takes it. */
export interface Move<Details, Values> {
  to: JobState | 'deleted';
  write(tx: Transaction, jobs: readonly (Moving & Details)[], values: Values): void;
}

/** Moves jobs from one state to another. Every change of state is made by this, or by `admit`. */
export function transition<Details, Values>(
  tx: Transaction,
  move: Move<Details, Values>,
  jobs: readonly (Moving & NoInfer<Details>)[],
  values: NoInfer<Values>,
): void {
  if (jobs.length === 0) return;
  move.write(tx, jobs, values);
  record(tx, move.to, jobs, true);
}

/** Accounts for jobs that have just been stored in `state`. */
export function admit(tx: Transaction, state: JobState, jobs: readonly Placed[]): void {
  if (jobs.length > 0) record(tx, state, jobs, false);
}

/** Whatever must follow a change of state hooks in here, inside the same transaction. */
function record(tx: Transaction, to: JobState | 'deleted', jobs: readonly Placed[], existed: boolean): void {
  const tally = new Tally();
  for (const { queue, state } of jobs) {
    if (existed) tally.add(queue, state, -1, 0);
    if (to !== 'deleted') tally.add(queue, to, 1, 1);
  }
  appendCounts(tx, tally);

  if (to === 'delayed') tx.notify(topics.delayed);
  for (const queue of tally.queues()) {
    if (to === 'waiting') tx.notify(topics.ready(queue));
    else if (to === 'deleted' || hasEnded(to)) tx.notify(topics.ended(queue));
  }
}

type Changes = { [Column in keyof JobRow]?: Expression<JobRow[Column] | null> | JobRow[Column] };
type Now = { now: number };

/** Only a running job has a holder, and only an ended one has a finishing time. */
function arriveAt(to: JobState, $: Params<Now>, changes: Changes): object {
  const none = sql.lit(null);
  return {
    state: sql.lit(to),
    holder: none,
    claim: none,
    deadline: none,
    endless: none,
    finishedAt: hasEnded(to) ? $.now : none,
    ...changes,
  };
}

/** Defines a move that makes the same `changes` to every job. */
export function moveTo<Values>(
  to: JobState,
  changes: ($: Params<Values & Now>) => Changes = () => ({}),
): Move<unknown, Omit<Values, 'now'>> {
  const update = statement((db, $: Params<Now & { refs: RowRef[] }>, dialect) =>
    db
      .updateTable('jobs')
      .set(arriveAt(to, $, changes($ as Params<unknown> as Params<Values & Now>)))
      .where(dialect.among(dialect.refColumn, $.refs)),
  );
  return {
    to,
    write: (tx, jobs, values) => tx.run(update, { ...values, now: tx.now, refs: jobs.map(({ ref }) => ref) }),
  };
}

/** Defines a move to which each job brings its own `details`. `changes` reads them from the table `input`. */
export function moveEachTo<const Details extends InputColumns>(
  to: JobState,
  details: Details,
  changes: Changes,
): Move<InputRow<Details>, unknown> {
  const update = bulk({ ref: 'ref', ...details }, (db, input, $: Params<Now>, { refColumn }) =>
    db
      .updateTable('jobs')
      .from(input)
      .set(arriveAt(to, $, changes))
      .where(sql<boolean>`jobs.${sql.ref(refColumn)} = input.ref`),
  );
  return { to, write: (tx, rows) => tx.run(update as Statement<unknown>, { now: tx.now, rows }) };
}
