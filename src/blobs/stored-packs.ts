import { sql } from 'kysely';
import type { Transactor } from '../db/database.js';
import type { Params } from '../db/statement.js';
import { groupBy } from '../support/groups.js';
import { type ChunkRow, statement } from './tables.js';

export interface StoredPack {
  id: string;
  bytes: number;
  chunks: Pick<ChunkRow, 'start' | 'length' | 'crc'>[];
}

const selectPacks = statement((db, $: Params<{ after: string }>) =>
  db
    .selectFrom('packs')
    .select(['id', 'bytes'])
    .where('state', '=', 'stored')
    .where('id', '>', $.after)
    .orderBy('id')
    .limit(sql.lit(64)),
);

const selectChunks = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('chunks').select(['pack', 'start', 'length', 'crc']).where(dialect.among('pack', $.ids)),
);

const selectTotal = statement((db) =>
  db
    .selectFrom('packs')
    .select([db.fn.countAll<number>().as('packs'), sql<number>`coalesce(sum(bytes), 0)`.as('bytes')])
    .where('state', '=', 'stored'),
);

/** Every pack that chunks may point to. */
export async function* storedPacks(db: Transactor): AsyncIterable<StoredPack> {
  for (let after: string | undefined = '00000000-0000-0000-0000-000000000000'; after; ) {
    const from: { after: string } = { after };
    const [packs, chunks] = await db.read(async (tx) => {
      const packs = await tx.all(selectPacks, from);
      return [
        packs,
        groupBy(await tx.all(selectChunks, { ids: packs.map(({ id }) => id) }), ({ pack }) => pack),
      ] as const;
    });
    for (const pack of packs) yield { ...pack, chunks: chunks.get(pack.id) ?? [] };
    after = packs.at(-1)?.id;
  }
}

export async function measurePacks(db: Transactor): Promise<{ packs: number; bytes: number }> {
  return (await db.read((tx) => tx.first(selectTotal, {}))) ?? { packs: 0, bytes: 0 };
}
