import { sql } from 'kysely';
import type { Transactor } from '../db/database.js';
import type { Params } from '../db/statement.js';
import type { Transaction } from '../db/transaction.js';
import { pages } from '../support/pages.js';
import { chunksInPacks } from './rules/chunks.js';
import { type ChunkRow, statement } from './tables.js';

export interface StoredPack {
  id: string;
  bytes: number;
  chunks: ChunkRow[];
}

const beforeAnyId = '00000000-0000-0000-0000-000000000000';

const selectPacks = statement((db, $: Params<{ after: string }>) =>
  db
    .selectFrom('packs')
    .select(['id', 'bytes'])
    .where('state', '=', 'stored')
    .where('id', '>', $.after)
    .orderBy('id')
    .limit(sql.lit(32)),
);

const selectTotal = statement((db) =>
  db
    .selectFrom('packs')
    .select([db.fn.countAll<number>().as('packs'), sql<number>`coalesce(sum(bytes), 0)`.as('bytes')])
    .where('state', '=', 'stored'),
);

/** Every pack that chunks may point to. */
export async function* storedPacks(db: Transactor): AsyncIterable<StoredPack> {
  const read = (last?: StoredPack) => db.read((tx) => readPage(tx, last?.id ?? beforeAnyId));
  for await (const page of pages(read)) yield* page;
}

async function readPage(tx: Transaction, after: string): Promise<StoredPack[]> {
  const packs = await tx.all(selectPacks, { after });
  const ids = packs.map(({ id }) => id);
  const chunks = Map.groupBy(await chunksInPacks(tx, ids), ({ pack }) => pack);
  return packs.map((pack) => ({ ...pack, chunks: chunks.get(pack.id) ?? [] }));
}

export async function measurePacks(db: Transactor): Promise<{ packs: number; bytes: number }> {
  return (await db.read((tx) => tx.first(selectTotal, {}))) ?? { packs: 0, bytes: 0 };
}
