import { type Expression, type Kysely, sql } from 'kysely';
import type { Dialect } from '../../db/dialect.js';
import { integerRow } from '../../db/row-value.js';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Probe } from '../../db/waiters.js';
import { partition } from '../../support/groups.js';
import { batchLimits, firstBatch } from '../../support/limits.js';
import { loadFailures } from '../rules/failures.js';
import { attachedTo, filesOf } from '../rules/files.js';
import { loadOutside } from '../rules/values.js';
import { bulk, isOwed, type JobRow, phases, statement, type Tables } from '../tables.js';
import { laneOf, loadLimits } from './lanes.js';
import { toLoad } from './loading.js';
import type { Cargo, ReturnedJob, Ticket } from './messages.js';

// The jobs that a peer has given to this node, until it has acknowledged their outcomes.

const columns = [
  'id',
  'state',
  'round',
  'ticket',
  'attempt',
  'startedAt',
  'finishedAt',
  'result',
  'outsideBytes',
] as const;

/** About what an outcome with no result takes in a message. */
const leastBytes = 50;

type Ended = Pick<JobRow, (typeof columns)[number]>;
type OfPeer = Params<{ peer: number }>;

/** Where a reading of outcomes has got to. */
export type Cursor = Pick<JobRow, 'finishedAt' | 'ticket'>;

const owedTo = (db: Kysely<Tables>, peer: Expression<number>, phase: Expression<number> = sql.lit(phases.plain)) =>
  db.selectFrom('jobs').where(isOwed).where('sender', '=', peer).where('owed', '=', phase);

/** Spelled so that it doesn't match the index of all ended jobs. */
export const hasEnded = sql<boolean>`(finished_at, ticket) > ${integerRow([sql.lit(-1), sql.lit(0)])}`;

const selectEnded = statement((db, $: OfPeer & Params<Cursor & { take: number }>) =>
  owedTo(db, $.peer)
    .select(columns)
    .where(sql<boolean>`(finished_at, ticket) > ${integerRow([$.finishedAt, $.ticket])}`)
    .orderBy('finishedAt')
    .orderBy('ticket')
    .limit(rowLimit($.take)),
);

const selectLoading = statement((db, $: OfPeer & Params<{ lane: number }>) =>
  owedTo(db, $.peer, $.lane)
    .select(['id', 'queue', 'owner', 'origin'])
    .where(hasEnded)
    .orderBy('finishedAt')
    .limit(sql.lit(loadLimits.jobs)),
);

const selectOpen = statement((db, $: OfPeer & Params<{ after: number }>) =>
  owedTo(db, $.peer)
    .select(['id', 'ticket', 'round'])
    .where('finishedAt', 'is', null)
    .where('ticket', '>', $.after)
    .orderBy('finishedAt')
    .orderBy('ticket')
    .limit(sql.lit(batchLimits.items))
    .$castTo<Ticket>(),
);

const selectWithEnded = bulk({ peer: 'integer' }, (db, input) => {
  const first = owedTo(db, sql.ref('input.peer'))
    .select('ticket')
    .where(hasEnded)
    .orderBy('finishedAt')
    .limit(sql.lit(1));
  return db.selectFrom(input).select('peer').where(sql<boolean>`${first} is not null`);
});

const isAmongOwed = ($: OfPeer & Params<{ ids: string[] }>, dialect: Dialect) =>
  sql<boolean>`${dialect.among('id', $.ids)} and sender + 0 = ${$.peer} and coalesce(owed, -1) >= 0 and coalesce(finished_at, -1) >= 0`;

const selectByIds = statement((db, $: OfPeer & Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('jobs').select(columns).where(isAmongOwed($, dialect)),
);

const setOwed = statement((db, $: OfPeer & Params<{ ids: string[]; round: number; owed: number | null }>, dialect) =>
  db.updateTable('jobs').set({ owed: $.owed }).where(isAmongOwed($, dialect)).where('round', '=', $.round),
);

const releaseSome = statement((db, $: OfPeer, dialect) => {
  const some = db
    .selectFrom('jobs')
    .select('id')
    .where(isOwed)
    .where('sender', '=', $.peer)
    .limit(sql.lit(batchLimits.items));
  return db.updateTable('jobs').set({ owed: null }).where(dialect.amongRows('id', some)).returning('id');
});

/** Those of these peers' numbers that have outcomes to get. */
export const peersOwed: Probe = async (tx, peers) =>
  (await tx.all(selectWithEnded, { rows: peers.map((peer) => ({ peer: Number(peer) })) })).map(({ peer }) =>
    String(peer),
  );

/** The next of the open jobs that a peer has sent, by ticket. */
export function pageOfOpen(tx: Transaction, peer: number, after: number): Promise<Ticket[]> {
  return tx.all(selectOpen, { peer, after });
}

/** The next outcomes, up to about `maxBytes`. Those that have files are `filed`, and can't go yet. */
export async function nextOutcomes(tx: Transaction, peer: number, after: Cursor | undefined, maxBytes: number) {
  const take = Math.min(Math.ceil(maxBytes / leastBytes), batchLimits.items);
  const rows = await tx.all(selectEnded, {
    peer,
    take,
    finishedAt: after?.finishedAt ?? -1,
    ticket: after?.ticket ?? 0,
  });
  const batch = firstBatch(rows, weightOfRow, maxBytes);
  const [filed, plain] = partition(await toReturned(tx, batch), ({ files }) => files);
  return { plain, filed, bytes: weightOfRows(batch), cursor: batch.at(-1) };
}

/** Moves outcomes to the lanes in which they wait for their files to go first. */
export function setAside(tx: Transaction, peer: number, outcomes: ReturnedJob[]): void {
  for (const [lane, ofLane] of Map.groupBy(outcomes, ({ files }) => laneOf(files))) mark(tx, peer, ofLane, lane);
}

export async function nextOutcomeLoad(tx: Transaction, peer: number, lane: number): Promise<Cargo[]> {
  return toLoad(tx, await tx.all(selectLoading, { peer, lane }), attachedTo);
}

/** The outcomes of those of these jobs that have ended and are owed to the peer, as many as make a batch. */
export async function outcomesOf(tx: Transaction, peer: number, ids: string[]) {
  const batch = firstBatch(await tx.all(selectByIds, { peer, ids }), weightOfRow);
  return { outcomes: await toReturned(tx, batch), bytes: weightOfRows(batch) };
}

export async function isOwedTo(tx: Transaction, peer: number, id: string): Promise<boolean> {
  return (await tx.first(selectByIds, { peer, ids: [id] })) !== undefined;
}

/** The peer has stored these, so their jobs may be pruned. */
export function acknowledge(tx: Transaction, peer: number, outcomes: ReturnedJob[]): void {
  mark(tx, peer, outcomes, null);
}

/** Gives up some of what is owed to a peer that has been forgotten. False once there is no more. */
export async function releaseOwed(tx: Transaction, peer: number): Promise<boolean> {
  return (await tx.all(releaseSome, { peer })).length > 0;
}

function mark(tx: Transaction, peer: number, outcomes: ReturnedJob[], owed: number | null): void {
  for (const [round, ofRound] of Map.groupBy(outcomes, ({ round }) => round)) {
    tx.run(setOwed, { peer, round, owed, ids: ofRound.map(({ id }) => id) });
  }
}

function weightOfRow({ result, outsideBytes }: Ended): number {
  return leastBytes + (result?.length ?? 0) + outsideBytes;
}

function weightOfRows(rows: Ended[]): number {
  return rows.reduce((sum, row) => sum + weightOfRow(row), 0);
}

async function toReturned(tx: Transaction, rows: Ended[]): Promise<ReturnedJob[]> {
  const ids = rows.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
  const [results, failures, files] = await Promise.all([
    loadOutside(tx, 'result', ids),
    loadFailures(tx, ids),
    filesOf(tx, ids, attachedTo),
  ]);
  return rows.map(({ id, state, round, attempt, startedAt, result }) => ({
    id,
    state,
    round: round as number,
    attempt,
    startedAt: startedAt ?? undefined,
    failures: failures.get(id) ?? [],
    files: files.get(id),
    ...(result === null ? results.get(id) : { json: result }),
  }));
}
