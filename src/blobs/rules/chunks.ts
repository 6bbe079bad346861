import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';
import { bulk, type ChunkRow, statement } from '../tables.js';
import { readableChunks } from './access.js';
import { countLive } from './packs.js';

// A chunk's row lives for as long as a blob holds it. Whoever adds a holding has the row locked, and so
// has whoever deletes the row for want of one.

const columns = {
  id: 'text',
  size: 'integer',
  codec: 'integer',
  pack: 'id',
  start: 'integer',
  length: 'integer',
  crc: 'integer',
  seal: 'text?',
  damaged: 'integer',
} as const;
const chunkColumns = Object.keys(columns) as (keyof ChunkRow)[];

type OfChunks = Params<{ ids: string[] }>;

const selectWith = (lock?: 'lock' | 'lockShared') =>
  statement((db, $: OfChunks, dialect) =>
    db
      .selectFrom('chunks')
      .select(chunkColumns)
      .where(dialect.among('id', $.ids))
      .modifyEnd(lock ? dialect[lock] : sql``),
  );
const [selectChunks, shareChunks, lockChunks] = [selectWith(), selectWith('lockShared'), selectWith('lock')];

const selectOfPacks = statement((db, $: Params<{ packs: string[] }>, dialect) =>
  db.selectFrom('chunks').select(chunkColumns).where(dialect.among('pack', $.packs)),
);

const insertNew = bulk(columns, (db, input) =>
  db
    .insertInto('chunks')
    .columns(chunkColumns)
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) => conflict.doNothing())
    .returning('id'),
);

const overwrite = bulk(columns, (db, input) =>
  db
    .insertInto('chunks')
    .columns(chunkColumns)
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) =>
      conflict
        .column('id')
        .doUpdateSet(Object.fromEntries(chunkColumns.slice(1).map((name) => [name, sql.ref(`excluded.${name}`)]))),
    ),
);

const deleteUnheld = statement((db, $: OfChunks, dialect) => {
  const holding = db.selectFrom('blobHoldings').select('blob').where(sql<boolean>`chunk = chunks.id`).limit(sql.lit(1));
  return db
    .deleteFrom('chunks')
    .where(dialect.among('id', $.ids))
    .where(sql<boolean>`${holding} is null`)
    .returning(['pack', 'length']);
});

export async function findChunks(tx: Transaction, ids: string[]): Promise<Map<string, ChunkRow>> {
  return new Map((await tx.all(selectChunks, { ids })).map((row) => [row.id, row]));
}

export function chunksInPacks(tx: Transaction, packs: string[]): Promise<ChunkRow[]> {
  return tx.all(selectOfPacks, { packs });
}

/** Those of `ids` that the caller need not send. None of them can be collected before this transaction ends. */
export async function holdReusable(tx: Transaction, caller: Caller, ids: string[]): Promise<Map<string, ChunkRow>> {
  return reusable(tx, caller, await tx.all(shareChunks, { ids }));
}

export async function reusable(tx: Transaction, caller: Caller, rows: ChunkRow[]): Promise<Map<string, ChunkRow>> {
  const sound = rows.filter(({ damaged }) => !damaged);
  const readable = await readableChunks(
    tx,
    caller,
    sound.map(({ id }) => id),
  );
  return new Map(sound.filter(({ id }) => readable.has(id)).map((row) => [row.id, row]));
}

/** Points chunks at bytes that have just been stored. They replace any older copy, which heals a damaged one. */
export async function recordChunks(tx: Transaction, given: ChunkRow[]): Promise<void> {
  const pending = new Map(given.map((row) => [row.id, row]));
  const recorded = [...pending.values()];
  const replaced: ChunkRow[] = [];
  // A row that stood in the way of the insert may be collected before it is locked.
  while (pending.size > 0) {
    for (const { id } of await tx.all(insertNew, { rows: [...pending.values()] })) pending.delete(id);
    if (pending.size === 0) break;
    const older = await tx.all(lockChunks, { ids: [...pending.keys()] });
    tx.run(overwrite, { rows: older.map(({ id }) => pending.get(id) as ChunkRow) });
    for (const { id } of older) pending.delete(id);
    replaced.push(...older);
  }
  countLive(tx, recorded, replaced);
}

/** Locks those of `seen` that are still stored where they were seen. */
async function lockUnmoved(tx: Transaction, seen: ChunkRow[]): Promise<ChunkRow[]> {
  const packs = new Map(seen.map(({ id, pack }) => [id, pack]));
  return (await tx.all(lockChunks, { ids: [...packs.keys()] })).filter(({ id, pack }) => packs.get(id) === pack);
}

/** Points chunks at their `copies`, but for those that have been collected or replaced since they were `seen`. */
export async function moveChunks(tx: Transaction, seen: ChunkRow[], copies: ChunkRow[]): Promise<void> {
  const unmoved = new Map((await lockUnmoved(tx, seen)).map((row) => [row.id, row]));
  const rows = copies.flatMap((copy) => {
    const old = unmoved.get(copy.id);
    return old ? { ...copy, damaged: old.damaged } : [];
  });
  tx.run(overwrite, { rows });
  countLive(tx, rows, [...unmoved.values()]);
}

/** Records what a check has found, and gives the ids of the chunks that it still applies to. */
export async function markChunks(tx: Transaction, seen: ChunkRow[], damaged: boolean): Promise<string[]> {
  const rows = (await lockUnmoved(tx, seen)).map((row) => ({ ...row, damaged: Number(damaged) }));
  tx.run(overwrite, { rows });
  return rows.map(({ id }) => id);
}

export async function deleteUnheldChunks(tx: Transaction, ids: string[]): Promise<void> {
  // In a statement of its own, so that the next sees the holdings of whoever it waited for.
  if (tx.remote) tx.run(lockChunks, { ids });
  countLive(tx, [], await tx.all(deleteUnheld, { ids }));
}
