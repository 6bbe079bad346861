import { type Expression, type Kysely, type SqlBool, sql } from 'kysely';
import type { Dialect } from '../../db/dialect.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type BlobTables, bulk, type RefRow, statement } from '../tables.js';

// A blob lives for as long as it has a reference. Whoever adds one must hold the blob's row, by `holdBlobs`.

export type Ref = Omit<RefRow, 'at'>;

const columns = { holder: 'text', name: 'text', audience: 'text', blob: 'integer', expiresAt: 'integer?' } as const;

const upsertRefs = bulk(columns, (db, input, $: Params<{ now: number }>) =>
  db
    .insertInto('blobRefs')
    .columns(['holder', 'name', 'audience', 'blob', 'expiresAt', 'at'])
    .expression(sql`select *, ${$.now} from ${input} where true`)
    .onConflict((conflict) =>
      conflict
        .columns(['holder', 'name', 'audience'])
        .doUpdateSet({ blob: sql`excluded.blob`, at: sql`excluded.at`, expiresAt: sql`excluded.expires_at` }),
    ),
);

const insertNudges = bulk({ blob: 'integer' }, (db, input) =>
  db.insertInto('blobNudges').columns(['blob']).expression(sql`select * from ${input}`),
);

const shareBlobs = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('blobs')
    .select(['seq', 'id', 'size'])
    .where(dialect.among('id', $.ids))
    .modifyEnd(dialect.lockShared)
    .$castTo<FoundBlob>(),
);

const selectAudiences = statement((db, $: Params<{ holder: string; blob: number }>) =>
  db.selectFrom('blobRefs').select('audience').where('holder', '=', $.holder).where(sql<boolean>`blob + 0 = ${$.blob}`),
);

export interface FoundBlob {
  seq: number;
  id: string;
  size: number;
}

/** Finds blobs by id. None of them can be collected before this transaction ends. */
export async function holdBlobs(tx: Transaction, ids: string[]): Promise<Map<string, FoundBlob>> {
  return new Map((await tx.all(shareBlobs, { ids })).map((blob) => [blob.id, blob]));
}

/** Who may read a blob by one holder's references. */
export async function audiencesFor(tx: Transaction, holder: string, blob: number): Promise<string[]> {
  return (await tx.all(selectAudiences, { holder, blob })).map(({ audience }) => audience);
}

/** No two of `refs` may have the same holder, name and audience. */
export function addRefs(tx: Transaction, refs: Ref[]): void {
  tx.run(upsertRefs, { rows: refs, now: tx.now });
}

/** Has collection look at whether these blobs are still needed. */
export function nudge(tx: Transaction, blobs: number[]): void {
  if (blobs.length > 0) tx.run(insertNudges, { rows: [...new Set(blobs)].map((blob) => ({ blob })) });
}

/** Defines a way to remove references. It gives how many it removed. */
export function dropRefsWhere<Values>(
  condition: ($: Params<Values>, dialect: Dialect, db: Kysely<BlobTables>) => Expression<SqlBool>,
) {
  const deleteRefs = statement((db, $: Params<Values>, dialect) =>
    db
      .deleteFrom('blobRefs')
      .where(condition($, dialect, db))
      .returning('blob'),
  );
  return async (tx: Transaction, values: Values): Promise<number> => {
    const blobs = (await tx.all(deleteRefs, values)).map(({ blob }) => blob);
    nudge(tx, blobs);
    return blobs.length;
  };
}

export const dropHolders = dropRefsWhere(($: Params<{ holders: string[] }>, dialect) =>
  dialect.among('holder', $.holders),
);

export const dropRef = dropRefsWhere(
  ($: Params<{ holder: string; name: string }>) => sql`holder = ${$.holder} and name = ${$.name}`,
);
