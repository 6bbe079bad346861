import { hash } from 'node:crypto';
import { type Expression, sql } from 'kysely';
import type { Dialect } from '../../db/dialect.js';
import { type Params, rowRef } from '../../db/statement.js';
import { Backlog, type Transaction } from '../../db/transaction.js';
import { tryLock } from '../../db/try-lock.js';
import { partition } from '../../support/groups.js';
import { inBatches } from '../../support/limits.js';
import { scoped, scopeOf, unscoped } from '../../support/scope.js';
import type { NewJob } from '../messages.js';
import { bulk, isInLine, statement, turns } from '../tables.js';
import { topics } from '../topics.js';
import { unblock, unblockEarly } from './moves.js';
import { type Moving, type Placed, transition } from './transition.js';

// The open jobs of one key form a line. Each is added blocked, and is let go here once it is first.
// While a peer has a line's first job, the next ones may follow it there, but start nowhere else.

/** Jobs whose line may have a new head. */
export const stirredLines = new Backlog<Placed>();

/** No owner's name ends in this. */
const keyless = '#';

const nudgesPerTake = 100;

type OfQueue = Params<{ queue: string; lock: string }>;

const isLaterOrSent = sql<boolean>`coalesce(turn, ${sql.lit(turns.come)}) in (${sql.lit(turns.later)}, ${sql.lit(turns.sent)})`;

/** Its last conditions are spelled so that they match no partial index, which a planner might then scan. */
const headsIf = <Values>(allowed: (dialect: Dialect, $: Params<Values>) => Expression<unknown>) =>
  bulk({ line: 'text' }, (db, input, $: Params<{ queue: string } & Values>, dialect) => {
    const key = sql.ref(dialect.primaryKey('seq', 'id'));
    const heads = db
      .selectFrom(input)
      .select(
        db
          .selectFrom('jobs')
          .select(sql`case when ${isLaterOrSent} then ${key} end`.as('key'))
          .where(isInLine)
          .where('queue', '=', $.queue)
          .where(sql<boolean>`line = input.line`)
          .orderBy('turn')
          .orderBy('seq')
          .limit(sql.lit(1))
          .as('head'),
      );
    return db
      .selectFrom('jobs')
      .select([rowRef(dialect), 'id', 'runAt', 'holder', 'line'])
      .where(sql<boolean>`(select ${allowed(dialect, $)})`)
      .where(dialect.amongRows(dialect.primaryKey('seq', 'id'), heads))
      .where(sql<boolean>`${isLaterOrSent} and coalesce(awaiting, 0) = 0`)
      .modifyEnd(dialect.lock);
  });

export const lockHeads = headsIf(() => sql`true`);
const lockHeadsInTurn = headsIf<{ lock: string }>((dialect, $) => dialect.tryLock($.lock));

const insertNudge = statement((db, $: Params<{ queue: string; lines: string }>) =>
  db.insertInto('lineNudges').values({ queue: $.queue, lines: $.lines }),
);

const insertFollowNudge = statement((db, $: Params<{ peer: number; queue: string; lines: string }>) =>
  db.insertInto('followNudges').values({ peer: $.peer, queue: $.queue, lines: $.lines }),
);

const takeNudges = statement((db, $: OfQueue, dialect) =>
  db
    .deleteFrom('lineNudges')
    .where(sql<boolean>`(select ${dialect.tryLock($.lock)})`)
    .where(
      dialect.amongRows(
        'seq',
        db.selectFrom('lineNudges').select('seq').where('queue', '=', $.queue).limit(sql.lit(nudgesPerTake)),
      ),
    )
    .returning('lines'),
);

/**
 * Lets the first job of each line go, if it is still blocked. Two transactions that did so at once could
 * each miss the other's change, so one that finds another at it leaves a nudge for the next instead.
 * Gives how many nudges it took.
 */
export async function advanceLines(tx: Transaction, queue: string, lines: Set<string>): Promise<number> {
  const lock = `lines ${queue}`;
  const headsOf = (some: Iterable<string>) =>
    tx.all(lockHeadsInTurn, { queue, lock, rows: [...some].map((line) => ({ line })) });
  // These cross together, and each does nothing without the lock. The heads are read after it has been taken.
  const [nudges, locked, heads] = await Promise.all([
    tx.all(takeNudges, { queue, lock }),
    tryLock(tx, lock),
    headsOf(lines),
  ]);
  if (!locked) {
    for (const batch of inBatches([...lines], () => 0)) tx.run(insertNudge, { queue, lines: JSON.stringify(batch) });
    if (lines.size > 0) tx.notify(topics.nudged);
    return 0;
  }

  const nudged = new Set(
    nudges.flatMap((nudge): string[] => JSON.parse(nudge.lines)).filter((line) => !lines.has(line)),
  );
  const [here, away] = partition(heads.concat(await headsOf(nudged)), ({ holder }) => holder === null);
  letGo(
    tx,
    here.map(({ ref, id, runAt }) => ({ ref, id, runAt, queue, state: 'blocked' as const })),
  );
  for (const [peer, heads] of Map.groupBy(away, ({ holder }) => -(holder as number))) nudgePeer(tx, peer, queue, heads);
  return nudges.length;
}

/** Has a peer's link look at the lines of these jobs. */
export function nudgePeer(tx: Transaction, peer: number, queue: string, jobs: { line: string | null }[]): void {
  for (const batch of inBatches([...new Set(jobs.map(({ line }) => line))], () => 0)) {
    tx.run(insertFollowNudge, { peer, queue, lines: JSON.stringify(batch) });
    tx.notify(topics.forPeer(peer));
  }
}

/** With no key a debounced job still has a line, so that it never overtakes the one before. */
export function lineOf(owner: string, { key, debounce }: NewJob, keyScope?: string): string | null {
  if (key !== undefined) return scoped(keyScope ? `${owner}?${keyScope}` : owner, key);
  return debounce === undefined ? null : scoped(owner + keyless, debounce);
}

export function keyOf(line: string): string | undefined {
  return scopeOf(line).endsWith(keyless) ? undefined : unscoped(line);
}

/** Stands for a line's owner at another node, which is not told that name. The application needs none. */
export function keyScopeOf(line: string): string | undefined {
  return scopeOf(line) === '' ? undefined : hash('sha256', scopeOf(line)).slice(0, 16);
}

/** Moves blocked jobs that have nothing left to wait for but their own delay. */
export function letGo(tx: Transaction, jobs: (Moving & { runAt: number })[]): void {
  const [due, early] = partition(jobs, ({ runAt }) => runAt <= tx.now);
  transition(tx, unblock, due, {});
  transition(tx, unblockEarly, early, {});
}
