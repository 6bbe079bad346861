import { type Kysely, type RawBuilder, sql } from 'kysely';
import { type JobState, jobStates } from '../states.js';
import { inState, isEnded, type Tables } from '../tables.js';

type Column = 'holder' | 'claim' | 'route' | 'rank' | 'runAt' | 'finishedAt' | 'seq';

const ended = ['finishedAt', 'seq'] as const;

/** The order in which each state's jobs are read, which is that of its index. */
export const orderOf = {
  delayed: ['runAt', 'seq'],
  waiting: ['route', 'rank', 'runAt', 'seq'],
  blocked: ['runAt', 'seq'],
  running: ['seq'],
  forwarded: ['holder', 'claim', 'seq'],
  done: ended,
  dead: ended,
  cancelled: ended,
} as const satisfies Record<JobState, readonly Column[]>;

/** One of whatever `make` gives for each state. */
export function forEachState<T>(make: (state: JobState) => T): Record<JobState, T> {
  return Object.fromEntries(jobStates.map((state) => [state, make(state)])) as Record<JobState, T>;
}

/** Selects from a queue's jobs in one state, in that state's order. */
export function jobsInState(db: Kysely<Tables>, queue: RawBuilder<string>, state: JobState) {
  // Offered the bare column, SQLite takes `jobsDelayedOfQueue`, and sorts all of the queue's jobs for each page.
  const column = state === 'delayed' ? sql<string>`queue || ''` : sql.ref<string>('queue');
  return db
    .selectFrom('jobs')
    .where(column, '=', queue)
    .where(inState(state))
    .$if(orderOf[state] === ended, (jobs) => jobs.where(isEnded))
    .orderBy(columnsOf(state));
}

export function columnsOf(state: JobState): RawBuilder<unknown> {
  return sql.join(orderOf[state].map((column) => sql.ref(column)));
}
