import { sql } from 'kysely';
import type { Database } from '../../db/database.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { tryLock } from '../../db/try-lock.js';
import type { Leads } from '../../db/upkeep.js';
import { jobsInState } from '../../queue/rules/by-state.js';
import { readyAt } from '../../queue/rules/measure.js';
import { type Reading, takeReadings } from '../rules/levels.js';
import { readingMs, spans, startOf, stepOf } from '../spans.js';
import { bulk, statement, type Waits } from '../tables.js';

const sampleSize = 50;
const noWaits: Waits = { waited: 0, waitMs: 0, maxWaitMs: 0 };

const levelColumns = { queue: 'text', done: 'integer', dead: 'integer', backlog: 'integer' } as const;
const changeColumns = { ...levelColumns, waited: 'integer', waitMs: 'integer', maxWaitMs: 'integer' } as const;
const summed = ['done', 'dead', 'backlog', 'waited', 'waitMs'] as const;

const selectLatestDone = statement((db, $: Params<{ queue: string; markedAt: number }>) =>
  jobsInState(db, $.queue, 'done')
    .select(['createdAt', 'runAt', 'startedAt'])
    .where('finishedAt', '>=', $.markedAt)
    .clearOrderBy()
    .orderBy('finishedAt', 'desc')
    .limit(sql.lit(sampleSize)),
);

const addToStep = bulk({ ...changeColumns, stepMs: 'integer', at: 'integer' }, (db, input) =>
  db
    .insertInto('history')
    .columns(['queue', ...summed, 'maxWaitMs', 'stepMs', 'at'])
    .expression(db.selectFrom(input).selectAll().where(sql.lit(true)))
    .onConflict((conflict) =>
      conflict.columns(['stepMs', 'at', 'queue']).doUpdateSet(({ eb, ref }) => ({
        ...Object.fromEntries(summed.map((name) => [name, eb(`history.${name}`, '+', ref(`excluded.${name}`))])),
        maxWaitMs: sql`case when history.max_wait_ms > excluded.max_wait_ms
          then history.max_wait_ms else excluded.max_wait_ms end`,
      })),
    ),
);

/** A pass adds at most one step to a span, so dropping one keeps up. */
const dropOldestStep = statement((db, $: Params<{ stepMs: number; start: number }>) =>
  db
    .deleteFrom('history')
    .where('stepMs', '=', $.stepMs)
    .where('at', '=', db.selectFrom('history').select(db.fn.min<number>('at').as('at')).where('stepMs', '=', $.stepMs))
    .where('at', '<', $.start),
);

const moveMarks = bulk({ ...levelColumns, at: 'integer' }, (db, input) =>
  db
    .insertInto('historyMarks')
    .columns(['queue', 'done', 'dead', 'backlog', 'at'])
    .expression(db.selectFrom(input).selectAll().where(sql.lit(true)))
    .onConflict((conflict) =>
      conflict.column('queue').doUpdateSet({
        done: sql`excluded.done`,
        dead: sql`excluded.dead`,
        backlog: sql`excluded.backlog`,
        at: sql`excluded.at`,
      }),
    ),
);

/** Writes down how the counts have moved in the step just ended. Jobs do nothing for it, and an idle node writes nothing. */
export async function recordHistory(db: Database, leads: Leads): Promise<void> {
  if ((await db.read(readChanged)).length === 0 || !(await leads())) return;
  const waits = await db.read(sampleWaits);
  await db.write((tx) => record(tx, waits));
}

async function readChanged(tx: Transaction): Promise<Reading[]> {
  return (await takeReadings(tx)).filter(({ change }) => change.done || change.dead || change.backlog);
}

async function sampleWaits(tx: Transaction): Promise<Map<string, Waits>> {
  const busy = (await readChanged(tx)).filter(({ change }) => change.done > 0);
  return new Map(await Promise.all(busy.map(async (reading) => [reading.queue, await waitsOf(tx, reading)] as const)));
}

/** The sample stands for all that were done, so that a busy queue weighs more than a quiet one. */
async function waitsOf(tx: Transaction, reading: Reading): Promise<Waits> {
  const jobs = await tx.all(selectLatestDone, reading);
  const waits = jobs.flatMap((job) => (!job.startedAt ? [] : Math.max(0, job.startedAt - readyAt(job))));
  if (waits.length === 0) return noWaits;
  const meanMs = waits.reduce((sum, ms) => sum + ms) / waits.length;
  const waited = reading.change.done;
  return { waited, waitMs: Math.round(meanMs * waited), maxWaitMs: Math.max(...waits) };
}

async function record(tx: Transaction, waits: Map<string, Waits>): Promise<void> {
  if (!(await tryLock(tx, 'history'))) return;
  const readings = await readChanged(tx);
  for (const span of Object.values(spans)) {
    const step = { stepMs: span.stepMs, at: stepOf(span, tx.now - readingMs / 2) };
    tx.run(addToStep, {
      rows: readings.map(({ queue, change }) => ({ ...change, ...(waits.get(queue) ?? noWaits), ...step })),
    });
    tx.run(dropOldestStep, { stepMs: span.stepMs, start: startOf(span, tx.now) });
  }
  tx.run(moveMarks, { rows: readings.map(({ level }) => ({ ...level, at: tx.now })) });
}
