import { type Kysely, type RawBuilder, sql } from 'kysely';
import type { JobState } from '../states.js';
import { inState, isEnded, type Tables } from '../tables.js';

type Column = 'route' | 'rank' | 'runAt' | 'finishedAt' | 'seq';

const ended = ['finishedAt', 'seq'] as const;

/** The order in which each state's jobs are read, which is that of its index. No job reaches the other state. */
export const orderOf = {
  delayed: ['runAt', 'seq'],
  waiting: ['route', 'rank', 'runAt', 'seq'],
  blocked: ['runAt', 'seq'],
  running: ['seq'],
  done: ended,
  dead: ended,
  cancelled: ended,
} as const satisfies Partial<Record<JobState, readonly Column[]>>;

export type StoredState = keyof typeof orderOf;

export function isStoredState(state: string | undefined): state is StoredState {
  return state !== undefined && Object.hasOwn(orderOf, state);
}

/** One of whatever `make` gives for each state. */
export function forEachState<T>(make: (state: StoredState) => T): Record<StoredState, T> {
  const states = Object.keys(orderOf) as StoredState[];
  return Object.fromEntries(states.map((state) => [state, make(state)])) as Record<StoredState, T>;
}

/** Selects from a queue's jobs in one state, in that state's order. */
export function jobsInState(db: Kysely<Tables>, queue: RawBuilder<string>, state: StoredState) {
  return db
    .selectFrom('jobs')
    .where('queue', '=', queue)
    .where(inState(state))
    .$if(orderOf[state] === ended, (jobs) => jobs.where(isEnded))
    .orderBy(columnsOf(state));
}

export function columnsOf(state: StoredState): RawBuilder<unknown> {
  return sql.join(orderOf[state].map((column) => sql.ref(column)));
}
