import { type Expression, type Kysely, sql } from 'kysely';
import type { Dialect, InputColumns, InputRow, RowRef } from '../../db/dialect.js';
import { type Params, rowRef, type Statement } from '../../db/statement.js';
import { Backlog, type Transaction } from '../../db/transaction.js';
import { type EndState, hasEnded, type JobState } from '../states.js';
import { bulk, type JobRow, statement, type Tables, unrouted } from '../tables.js';

export const tieColumns = ['line', 'awaiting', 'awaited'] as const;

/** What binds a job to others. All are null for a plain job. */
export type Ties = Pick<JobRow, (typeof tieColumns)[number]>;

export interface Placed extends Partial<Ties> {
  id: string;
  queue: string;
  state: JobState;
}

export function isTied({ line, awaiting, awaited }: Partial<Ties>): boolean {
  return (line ?? awaiting ?? awaited ?? null) !== null;
}

/** A job that this transaction has locked. `state` is where it stands before the move. */
export interface Moving extends Placed {
  ref: RowRef;
}

/** All that any move needs to know of a job. */
export const movingColumns = (dialect: Dialect) => [rowRef(dialect), 'id', 'queue', 'state', ...tieColumns] as const;

/** One arrow of the state machine, and the write that takes it. */
export interface Move<Details, Values> {
  to: JobState | 'deleted';
  write(tx: Transaction, jobs: readonly (Moving & Details)[], values: Values): void;
}

/** Others wait for a job that ends, is blocked or is forwarded, so such a move must know its ties. */
type Needs<To> = To extends EndState | 'blocked' | 'forwarded' ? Ties : unknown;

export interface Change {
  to: JobState | 'deleted';
  jobs: readonly Placed[];
  /** False for jobs that have just been added. */
  existed: boolean;
}

/** Whatever must follow a change of state is done by this backlog's chore, in follow-up.ts. */
export const changes = new Backlog<Change>();

/** Moves jobs from one state to another. Every change of state is made by this, or by `admit`. */
export function transition<Details, Values>(
  tx: Transaction,
  move: Move<Details, Values>,
  jobs: readonly (Moving & NoInfer<Details>)[],
  values: NoInfer<Values>,
): void {
  if (jobs.length === 0) return;
  move.write(tx, jobs, values);
  tx.defer(changes, { to: move.to, jobs, existed: true });
}

/** Accounts for jobs that have just been stored in `state`. */
export function admit(tx: Transaction, state: JobState, jobs: readonly Placed[]): void {
  if (jobs.length > 0) tx.defer(changes, { to: state, jobs, existed: false });
}

type Columns = { [Column in keyof JobRow]?: Expression<JobRow[Column] | null> | JobRow[Column] };
type Now = { now: number };

/** Only a running or forwarded job has a holder, and only a waiting one a route. An ended one has left its line. */
function arriveAt(to: JobState, $: Params<Now>, columns: Columns): object {
  const none = sql.lit(null);
  return {
    state: sql.lit(to),
    route: sql.lit(unrouted),
    holder: none,
    claim: none,
    deadline: none,
    endless: none,
    ...(hasEnded(to) ? { finishedAt: $.now, turn: none } : { finishedAt: none }),
    ...columns,
  };
}

/** Defines a move that sets the same `columns` in every job. */
export function moveTo<To extends JobState, Values>(
  to: To,
  columns: ($: Params<Values & Now>, db: Kysely<Tables>) => Columns = () => ({}),
): Move<Needs<To>, Omit<Values, 'now'>> {
  const update = statement((db, $: Params<Now & { refs: RowRef[] }>, dialect) =>
    db
      .updateTable('jobs')
      .set(arriveAt(to, $, columns($ as Params<unknown> as Params<Values & Now>, db)))
      .where(dialect.among(dialect.refColumn, $.refs)),
  );
  return {
    to,
    write: (tx, jobs, values) => tx.run(update, { ...values, now: tx.now, refs: jobs.map(({ ref }) => ref) }),
  };
}

/** Defines a move to which each job brings its own `details`. `columns` reads them from the table `input`. */
export function moveEachTo<To extends JobState, const Details extends InputColumns>(
  to: To,
  details: Details,
  columns: Columns,
): Move<InputRow<Details> & Needs<To>, unknown> {
  const update = bulk({ ref: 'ref', ...details }, (db, input, $: Params<Now>, { refColumn }) =>
    db
      .updateTable('jobs')
      .from(input)
      .set(arriveAt(to, $, columns))
      .where(sql<boolean>`jobs.${sql.ref(refColumn)} = input.ref`),
  );
  return { to, write: (tx, rows) => tx.run(update as Statement<unknown>, { now: tx.now, rows }) };
}
