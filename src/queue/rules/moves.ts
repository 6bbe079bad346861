import { sql } from 'kysely';
import type { RowRef } from '../../db/dialect.js';
import type { Params } from '../../db/statement.js';
import type { EndState } from '../states.js';
import { type JobRow, phases, startedAway, statement, turns } from '../tables.js';
import { type Move, moveEachTo, moveTo, type Ties } from './transition.js';

// The state machine of a job. docs/architecture.md draws it.

const grown = { outsideBytes: sql<number>`outside_bytes + input.added_bytes` };
const failed = { ...grown, failures: sql<number>`failures + 1` };
const afresh = ($: Params<{ now: number }>) => ({ runAt: $.now, attempt: 0, losses: 0, startBy: sql.lit(null) });
const attemptUnused = { attempt: sql<number>`attempt - 1` };

/** delayed → waiting */
export const promote = moveTo('waiting');

const turnIs = (turn: number) => sql<number>`case when line is not null then ${sql.lit(turn)} end`;
const waitIsOver = { turn: turnIs(turns.come), awaiting: sql<number>`case when awaiting is not null then 0 end` };

/** blocked → waiting, behind all that are ready, so that keys take turns */
export const unblock = moveTo('waiting', ($) => ({ ...waitIsOver, runAt: $.now }));

/** blocked → delayed, its own delay still ahead */
export const unblockEarly = moveTo('delayed', () => waitIsOver);

/** waiting → running */
export const start = moveTo(
  'running',
  ($: Params<Pick<JobRow, 'holder' | 'claim' | 'deadline' | 'endless'> & { now: number }>) => ({
    holder: $.holder,
    claim: $.claim,
    deadline: $.deadline,
    endless: $.endless,
    startedAt: $.now,
    attempt: sql`attempt + 1`,
    token: sql`token + 1`,
    progress: sql.lit(null),
  }),
);

/** running → done */
export const complete = moveTo('done');

export const completeWithResult = moveEachTo(
  'done',
  { result: 'text?', addedBytes: 'integer' },
  { ...grown, result: sql`input.result` },
);

/** running → delayed, until its next attempt */
export const backOff = moveEachTo(
  'delayed',
  { runAt: 'integer', addedBytes: 'integer' },
  { ...failed, runAt: sql`input.run_at` },
);

/** running → delayed, at its handler's wish */
export const snooze = moveEachTo(
  'delayed',
  { runAt: 'integer' },
  { ...attemptUnused, runAt: sql`input.run_at`, startBy: sql.lit(null) },
);

/** waiting → delayed, by its key's rate limit. With a token it counts as retrying, so `drained` waits for it. */
export const defer = moveEachTo('delayed', { runAt: 'integer' }, { runAt: sql`input.run_at`, token: sql`token + 1` });

const content = {
  data: 'text?',
  rank: 'integer',
  runAt: 'integer',
  startBy: 'integer?',
  settings: 'text?',
  outsideBytes: 'integer',
} as const;
const replaced = {
  ...Object.fromEntries(Object.keys(content).map((column) => [column, sql.ref(`input.${column}`)])),
  // One that was retried keeps its errors.
  outsideBytes: sql<number>`input.outside_bytes + case when failures > 0 then 1 else 0 end`,
};

/** With the content of a later add that is debounced: delayed or waiting → delayed, and blocked or unsent → blocked */
export const replace = moveEachTo('delayed', content, replaced);
export const replaceBlocked = moveEachTo('blocked', content, { ...replaced, turn: turnIs(turns.later) });

/** running → dead, or from any open state when it expires or its input fails */
export const bury = moveEachTo('dead', { addedBytes: 'integer' }, failed);

/** running → waiting, given back by its holder */
export const release = moveTo('waiting', () => attemptUnused);

/** running → waiting, its holder gone */
export const rescue = moveTo('waiting', () => ({ ...attemptUnused, losses: sql`losses + 1` }));

/** running → waiting, as its next attempt, its deadline missed */
export const redeliver = moveTo('waiting');

/** Any open state → cancelled */
export const cancel = moveTo('cancelled');

/** delayed → waiting, ahead of its time */
export const hasten = moveTo('waiting', ($) => ({ runAt: $.now }));

/** dead or cancelled → waiting, with all its attempts again */
export const revive = moveTo('waiting', afresh);

/** dead or cancelled → blocked, back in its line and waiting for its inputs */
export const reviveBlocked = moveTo('blocked', ($, db) => ({
  ...afresh($),
  turn: turnIs(turns.later),
  awaiting: db
    .selectFrom('jobInputs')
    .select(sql<number>`nullif(count(*), 0)`.as('count'))
    .where(sql<boolean>`job_id = jobs.id`)
    .$asScalar(),
}));

/** Any state in which a job only waits → forwarded, to be sent once its files are there */
export const load = moveTo('forwarded', ($: Params<{ holder: number; lane: number }>) => ({
  ...waitIsOver,
  turn: turnIs(turns.loading),
  holder: $.holder,
  claim: $.lane,
}));

/** The same, or from there → forwarded, as it is sent. It may start at any time from then on, so no debounce replaces it. */
export const send = moveTo('forwarded', ($: Params<{ holder: number }>) => ({
  ...waitIsOver,
  turn: turnIs(turns.sent),
  holder: $.holder,
  claim: phases.plain,
  startedAt: startedAway,
}));

/** forwarded → waiting or blocked, since its peer doesn't have it */
export const recall = moveTo('waiting');
export const recallBlocked = moveTo('blocked', () => ({ turn: turnIs(turns.later) }));

/** forwarded → how it ended at its peer. The higher token marks a retry as a new round. */
const endAway = <To extends EndState>(to: To) =>
  moveEachTo(
    to,
    { result: 'text?', attempt: 'integer', failures: 'integer', startedAt: 'integer', addedBytes: 'integer' },
    {
      ...grown,
      result: sql`input.result`,
      attempt: sql`input.attempt`,
      failures: sql`input.failures`,
      startedAt: sql`input.started_at`,
      token: sql`token + 1`,
    },
  );
export const endsAway = { done: endAway('done'), dead: endAway('dead'), cancelled: endAway('cancelled') };

const deleteRows = statement((db, $: Params<{ refs: RowRef[] }>, dialect) =>
  db.deleteFrom('jobs').where(dialect.among(dialect.refColumn, $.refs)),
);

/** Any state but running or forwarded → gone */
export const remove: Move<Ties, unknown> = {
  to: 'deleted',
  write: (tx, jobs) => tx.run(deleteRows, { refs: jobs.map(({ ref }) => ref) }),
};
