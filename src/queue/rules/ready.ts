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

export const mayStart = (now: Expression<number>) =>
  sql<boolean>`(start_by is null or attempt > 0 or start_by > ${now})`;

const findSpecial = (db: Kysely<Tables>, $: Params<Order>) =>
  db.selectFrom('queues').select('name').where('name', '=', $.queue).where('special', '=', sql.lit(1));

const lockNextWhere = (kind: Expression<boolean>, { onlyIfPlain = false, ordered = false, owned = false }) =>
  statement((db, $: Params<Order & Partial<OwnerLookup>>, dialect) =>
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

export type ReadyJob = ReturnType<typeof lockNext.usual.any.compile> extends CompiledQuery<infer Row> ? Row : never;
