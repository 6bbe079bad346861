import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scopeOf, unscoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import type { BlobInfo, Holder, ListHoldersRequest } from '../messages.js';
import { statement } from '../tables.js';
import { isIn, readableBlobs } from './access.js';
import { findChunks } from './chunks.js';
import { findBlob, keeperOf } from './keeping.js';
import type { FoundBlob } from './refs.js';

const pageLength = 500;

type OfBlobs = Params<{ blobs: number[] }>;
type Row = FoundBlob & { createdAt: number; accessedAt: number | null };

const selectRows = statement((db, $: OfBlobs, dialect) =>
  db
    .selectFrom('blobs')
    .select(['seq', 'id', 'size', 'createdAt', 'accessedAt'])
    .where(dialect.among('seq', $.blobs))
    .$castTo<Row>(),
);

const selectTimes = statement((db, $: OfBlobs, dialect) =>
  db
    .selectFrom('blobRefs')
    .select(['blob', 'audience', db.fn.min<number>('at').as('first'), db.fn.max<number>('at').as('last')])
    .where(dialect.among('blob', $.blobs))
    .groupBy(['blob', 'audience']),
);

const selectNames = statement((db, $: OfBlobs, dialect) =>
  db.selectFrom('blobNames').select(['id', 'blob']).where(dialect.among('blob', $.blobs)),
);

const selectAll = statement((db, $: Params<{ afterId: string }>) =>
  db
    .selectFrom('blobs')
    .select(['seq', 'id', 'size'])
    .where('id', '>', $.afterId)
    .where('size', 'is not', null)
    .orderBy('id')
    .limit(sql.lit(pageLength))
    .$castTo<FoundBlob>(),
);

const selectKept = statement((db, $: Params<{ holder: string; afterId: string }>) =>
  db
    .selectFrom('blobRefs')
    .select(['blob as seq', 'name as id'])
    .where('holder', '=', $.holder)
    .where('name', '>', $.afterId)
    .orderBy('name')
    .limit(sql.lit(pageLength)),
);

const selectHoldings = statement((db, $: Params<{ chunk: string; after: number }>) =>
  db
    .selectFrom('blobHoldings')
    .select(['blob', 'offset'])
    .where('chunk', '=', $.chunk)
    .where('blob', '>', $.after)
    .orderBy('blob')
    .limit(sql.lit(pageLength)),
);

/** Shows a token only its own view: the times of others' references would tell it that they have the content too. */
export async function describeBlobs(tx: Transaction, caller: Caller, blobs: number[]): Promise<BlobInfo[]> {
  const [rows, times, names] = await Promise.all([
    tx.all(selectRows, { blobs }),
    tx.all(selectTimes, { blobs }),
    tx.all(selectNames, { blobs }),
  ]);
  const timesOf = Map.groupBy(
    times.filter(({ audience }) => isIn(caller, audience)),
    ({ blob }) => blob,
  );
  const namesOf = Map.groupBy(
    names.filter(({ id }) => !caller.reach || scopeOf(id) === caller.name),
    ({ blob }) => blob,
  );

  const described = rows.flatMap(({ seq, id, size, createdAt, accessedAt }) => {
    const seen = timesOf.get(seq);
    if (!seen) return [];
    return {
      id,
      size,
      names: [...new Set(namesOf.get(seq)?.map((name) => unscoped(name.id)))].sort(),
      createdAt: caller.reach ? seen.reduce((least, { first }) => Math.min(least, first), Infinity) : createdAt,
      referencedAt: seen.reduce((most, { last }) => Math.max(most, last), 0),
      accessedAt: caller.reach ? undefined : (accessedAt ?? undefined),
    };
  });
  return described.sort((a, b) => (a.id < b.id ? -1 : 1));
}

export function pageOfBlobs(tx: Transaction, afterId: string): Promise<FoundBlob[]> {
  return tx.all(selectAll, { afterId });
}

export async function listBlobs(tx: Transaction, caller: Caller, afterId: string) {
  const page = await (caller.reach
    ? tx.all(selectKept, { holder: keeperOf(caller.name), afterId })
    : pageOfBlobs(tx, afterId));
  const blobs = await describeBlobs(
    tx,
    caller,
    page.map(({ seq }) => seq),
  );
  return { blobs, next: page[pageLength - 1]?.id ?? '' };
}

/** The next blobs that hold a chunk and that the caller may read. A token gets them by id, since their age may be another's. */
export async function listHolders(tx: Transaction, caller: Caller, { chunk, afterId }: ListHoldersRequest) {
  const size = (await findChunks(tx, [chunk])).get(chunk)?.size;
  // If that blob has gone since, starting again repeats some, and misses none.
  let after = (afterId && !caller.reach && (await findBlob(tx, caller, afterId))?.seq) || 0;
  const holders: Holder[] = [];
  while (size !== undefined && (holders.length === 0 || caller.reach)) {
    const holdings = await tx.all(selectHoldings, { chunk, after });
    if (holdings.length === 0) break;
    const readable = await readableBlobs(
      tx,
      caller,
      holdings.map(({ blob }) => blob),
    );
    const rows = new Map((await tx.all(selectRows, { blobs: [...readable] })).map((row) => [row.seq, row]));
    for (const { blob, offset } of holdings) {
      const row = rows.get(blob);
      if (row && row.size !== null) holders.push({ blobId: row.id, offset, size });
      after = blob;
    }
  }
  if (!caller.reach) return holders;
  return holders
    .filter(({ blobId }) => blobId > afterId)
    .sort((a, b) => (a.blobId < b.blobId ? -1 : 1))
    .slice(0, pageLength);
}
