import { sql } from 'kysely';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { ReleaseBatch } from '../messages.js';
import type { Topic } from '../rules/topics.js';
import { dueTick } from '../schedule.js';
import { deleteLots, keysOf } from './lots.js';
import { unmask } from './masks.js';
import { isFrozen, isOpen, type PileRow, statement } from './tables.js';
import { tally } from './tallies.js';
import { isCrowd, type Threshold } from './threshold.js';

/** With its framing, a batch then fits the 4 MiB that gRPC servers take by default. */
const maxBatchBytes = 4_000_000;

/** A release's next batch. It depends on nothing but the frozen pile, so each try sends the same. */
export interface Step {
  pile: number;
  batch: ReleaseBatch;
  /** The positions that it lies between, of which it includes the second. */
  after: Uint8Array;
  through: Uint8Array;
}

type ById = { pile: number };

const updateTick = statement((db, $: Params<{ topic: string; tickAt: number }>) =>
  db.updateTable('shufflerTallies').set({ tickAt: $.tickAt }).where('topic', '=', $.topic),
);

const freezeCrowds = statement((db, $: Params<Threshold & { name: string; batchSize: number; now: number }>) =>
  db
    .updateTable('shufflerPiles')
    .set({ frozenAt: $.now, dueAt: $.now, batchSize: $.batchSize })
    .where('topic', '=', $.name)
    .where(isOpen)
    .where(isCrowd($)),
);

/** Ids are random, so the order of releases tells nothing of which bucket began first. */
export const selectNextRelease = statement((db, $: Params<{ topic: string }>) =>
  db
    .selectFrom('shufflerPiles')
    .select(['id', 'crowd', 'day', 'failures', sql<number>`frozen_at`.as('frozenAt'), sql<number>`due_at`.as('dueAt')])
    .where('topic', '=', $.topic)
    .where(isFrozen)
    .orderBy('dueAt')
    .orderBy('id')
    .limit(sql.lit(1)),
);

export const findRelease = statement((db, $: Params<Pick<PileRow, 'topic' | 'release'>>) =>
  db
    .selectFrom('shufflerPiles')
    .select('id')
    .where('topic', '=', $.topic)
    .where(isFrozen)
    .where('release', '=', $.release),
);

const selectPile = statement((db, $: Params<ById>) =>
  db.selectFrom('shufflerPiles').selectAll().where('id', '=', $.pile),
);

const selectReports = statement((db, $: Params<ById & { after: Uint8Array; count: number }>) =>
  db
    .selectFrom('shufflerReports')
    .select(['position', 'arrival', 'body'])
    .where('pile', '=', $.pile)
    .where('position', '>', $.after)
    .orderBy('position')
    .limit(rowLimit($.count)),
);

const movePile = statement((db, $: Params<ById & { from: number; sent: number; through: Uint8Array }>) =>
  db
    .updateTable('shufflerPiles')
    .set({ sent: $.sent, after: $.through, failures: 0, error: null })
    .where('id', '=', $.pile)
    .where('sent', '=', $.from)
    .returning('id'),
);

const deleteReports = statement((db, $: Params<Omit<Step, 'batch'>>) =>
  db
    .deleteFrom('shufflerReports')
    .where('pile', '=', $.pile)
    .where('position', '>', $.after)
    .where('position', '<=', $.through),
);

const deletePile = statement((db, $: Params<ById>) => db.deleteFrom('shufflerPiles').where('id', '=', $.pile));

export const postponeRelease = statement((db, $: Params<ById & Pick<PileRow, 'dueAt' | 'error'>>) =>
  db
    .updateTable('shufflerPiles')
    .set({ dueAt: $.dueAt, error: $.error, failures: sql`failures + 1` })
    .where('id', '=', $.pile),
);

/** Runs the tick that is due, if another engine hasn't: each pile that has its crowd becomes a release. */
export async function runTick(tx: Transaction, topic: Topic): Promise<void> {
  const tickAt = dueTick(topic, (await tally(tx, topic.name)).tickAt, tx.now);
  if (tickAt === undefined) return;
  tx.run(updateTick, { topic: topic.name, tickAt });
  tx.run(freezeCrowds, { ...topic, now: tx.now });
}

/** Undefined once the release has ended. */
export async function readStep(tx: Transaction, pile: number): Promise<Step | undefined> {
  const row = await tx.first(selectPile, { pile });
  if (!row) return undefined;
  const { topic, crowd, day, release, sent: offset, count: total, hops, after, batchSize } = row;
  const [keys, rows] = await Promise.all([
    keysOf(tx, pile),
    tx.all(selectReports, { pile, after, count: batchSize as number }),
  ]);

  let bytes = 0;
  const fitting = rows.filter(({ body }) => {
    bytes += body.length;
    return bytes <= maxBatchBytes;
  });
  for (const [arrival, lot] of Map.groupBy(fitting, (each) => each.arrival))
    unmask(lot, keys.get(arrival) as Uint8Array);
  const reports = fitting.map(({ body }) => body);
  const batch = { topic, crowd, day, release, offset, total, hops: hops + 1, reports };
  return { pile, batch, after, through: fitting.at(-1)?.position ?? after };
}

export const isLast = ({ batch }: Step) => batch.offset + batch.reports.length >= batch.total;

/** Deletes a batch, unless another engine has. */
export async function passStep(tx: Transaction, step: Step, outcome: 'released' | 'abandoned'): Promise<void> {
  const { topic, offset, reports } = step.batch;
  await tally(tx, topic);
  if (!(await tx.first(movePile, { ...step, from: offset, sent: offset + reports.length }))) return;
  tx.run(deleteReports, step);
  if (isLast(step)) endPile(tx, step.pile);
  await tally(tx, topic, { held: -reports.length, [outcome]: reports.length });
}

export function endPile(tx: Transaction, pile: number): void {
  tx.run(deleteLots, { pile, through: Number.MAX_SAFE_INTEGER });
  tx.run(deletePile, { pile });
}
