import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { type ChunkRow, type PackRow, statement } from '../tables.js';

/** A pack that takes longer than this to write is taken for abandoned. */
const writingMs = 600_000;

type NewPack = Pick<PackRow, 'id' | 'bytes' | 'chunks'>;

const insertPack = statement((db, $: Params<NewPack & { restUntil: number }>) =>
  db
    .insertInto('packs')
    .values({ id: $.id, state: 'writing', bytes: $.bytes, chunks: $.chunks, live: 0, restUntil: $.restUntil }),
);

const markStored = statement((db, $: Params<{ id: string }>) =>
  db
    .updateTable('packs')
    .set({ state: 'stored', restUntil: 0 })
    .where('id', '=', $.id)
    .where('state', '=', 'writing')
    .returning('id'),
);

const markRetired = statement((db, $: Params<{ id: string }>) =>
  db
    .insertInto('packs')
    .values({ id: $.id, state: 'retired', bytes: 0, chunks: 0, live: 0, restUntil: 0 })
    .onConflict((conflict) =>
      conflict.column('id').doUpdateSet({ state: 'retired', restUntil: 0 }).where('packs.state', '=', 'writing'),
    ),
);

const addLive = statement((db, $: Params<{ id: string; bytes: number }>) =>
  db
    .updateTable('packs')
    .set({ live: sql`live + ${$.bytes}`, restUntil: 0 })
    .where('id', '=', $.id),
);

const rest = statement((db, $: Params<{ ids: string[]; until: number }>, dialect) =>
  db.updateTable('packs').set({ restUntil: $.until }).where(dialect.among('id', $.ids)),
);

/** Has collection leave these packs alone for a while. */
export function restPacks(tx: Transaction, ids: string[], forMs: number): void {
  tx.run(rest, { ids, until: tx.now + forMs });
}

export function reservePack(tx: Transaction, pack: NewPack): void {
  tx.run(insertPack, { ...pack, restUntil: tx.now + writingMs });
}

/** Chunks may come to point to a pack only in the transaction that confirms it. */
export async function confirmPack(tx: Transaction, id: string): Promise<void> {
  if (await tx.first(markStored, { id })) return;
  throw new WaybillError('UNAVAILABLE', 'Storing a pack of chunks took so long that it was given up. Try again.');
}

/** Leaves a pack to be deleted, unless it was confirmed after all. */
export function abandonPack(tx: Transaction, id: string): void {
  tx.run(markRetired, { id });
}

type Placed = Pick<ChunkRow, 'pack' | 'length'>;

export function countLive(tx: Transaction, gained: Placed[], lost: Placed[]): void {
  const changes = new Map<string, number>();
  for (const { pack, length } of gained) changes.set(pack, (changes.get(pack) ?? 0) + length);
  for (const { pack, length } of lost) changes.set(pack, (changes.get(pack) ?? 0) - length);
  for (const [id, bytes] of changes) tx.run(addLive, { id, bytes });
}
