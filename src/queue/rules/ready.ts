import { type CompiledQuery, type Expression, type Kysely, sql } from 'kysely';
import { type Params, rowLimit, rowRef } from '../../db/statement.js';
import { type OwnerLookup, settledOwner } from '../../placement/rules/settled-owner.js';
import type { PlacementTables } from '../../placement/tables.js';
import { inState, isClaimable, isSuspect, statement, type Tables } from '../tables.js';

export interface Order {
  queue: string;
  route: number;
  take: number;
  now: number;
}

/** A place in the order of ready jobs. */
export interface Front {
  rank: number;
  runAt: number;
}

export const mayStart = (now: Expression<number>) =>
  sql<boolean>`(start_by is null or attempt > 0 or start_by > ${now})`;

const findSpecial = (db: Kysely<Tables>, $: Params<Order>) =>
  db.selectFrom('queues').select('name').where('name', '=', $.queue).where('special', '=', sql.lit(1));

const findMoreUrgent = (db: Kysely<Tables>, $: Params<Order & Partial<Front>>) =>
  db
    .selectFrom('jobs')
    .select('seq')
    .where('queue', '=', $.queue)
    .where('route', '=', $.route)
    .where(inState('waiting'))
    .where(sql<boolean>`rank < ${$.rank}`);

const lockNextWhere = (
  kind: Expression<boolean>,
  { onlyIfPlain = false, ordered = false, owned = false, fromFront = false },
) =>
  statement((db, $: Params<Order & Partial<OwnerLookup & Front>>, dialect) =>
    db
      .selectFrom('jobs')
      .select([
        rowRef(dialect),
        'id',
        'token',
        'attempt',
        'outsideBytes',
        'settings',
        'data',
        'line',
        'awaiting',
        'startBy',
        'origin',
      ])
      .$if(kind !== isClaimable, (jobs) => jobs.select('losses'))
      .$if(ordered, (jobs) => jobs.select(['rank', 'runAt', 'seq']))
      .$if(owned, (jobs) =>
        jobs.select(settledOwner(db.$pickTables<keyof PlacementTables>(), sql.ref('jobs.line'), $).as('member')),
      )
      .where('queue', '=', $.queue)
      .where('route', '=', $.route)
      .where(kind)
      .where(mayStart($.now))
      .$if(fromFront, (jobs) =>
        jobs.where(sql<boolean>`rank = ${$.rank} and run_at >= ${$.runAt} and not exists ${findMoreUrgent(db, $)}`),
      )
      .orderBy('rank')
      .orderBy('runAt')
      .orderBy('seq')
      .limit(
        onlyIfPlain
          ? sql<number>`case when exists ${findSpecial(db, $)} then 0 else ${rowLimit($.take)} end`
          : rowLimit($.take),
      )
      .modifyEnd(dialect.lockFree),
  );

const forKind = (kind: Expression<boolean>) => ({
  /** Finds nothing in a special queue, so it can be sent before the queue's settings are known. */
  ifPlain: lockNextWhere(kind, { onlyIfPlain: true }),
  any: lockNextWhere(kind, {}),
});

/** The statements that lock a queue's next ready jobs, by who asks. */
export const lockNext = {
  usual: forKind(isClaimable),
  suspects: forKind(isSuspect),
  /** A worker with no heartbeat has no review to fetch suspects by, so it gets them with the rest. */
  all: forKind(inState('waiting')),
};

/** The same for a sticky queue. `ordered` gives the columns by which two lists can be merged. */
export const lockNextOfSticky = {
  routed: lockNextWhere(isClaimable, { ordered: true }),
  open: lockNextWhere(isClaimable, { owned: true }),
  openOrdered: lockNextWhere(isClaimable, { owned: true, ordered: true }),
};

/** The same for a plain queue with a backlog. `fromFront` finds nothing once a job of a higher priority is ready. */
export const lockNextOfBacklog = {
  fromStart: lockNextWhere(isClaimable, { onlyIfPlain: true, ordered: true }),
  fromFront: lockNextWhere(isClaimable, { onlyIfPlain: true, fromFront: true }),
};

export type ReadyJob = ReturnType<typeof lockNext.usual.any.compile> extends CompiledQuery<infer Row> ? Row : never;
