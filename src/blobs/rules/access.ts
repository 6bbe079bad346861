import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { includes } from '../../support/key-expr.js';
import { scoped, scopeOf, unscoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { bulk, statement } from '../tables.js';

// A blob exists for a caller only while it has a reference whose audience the caller is in.

export const audiences = {
  caller: (name: string) => scoped('caller', name),
  key: (key: string) => scoped('key', key),
  queue: (queue: string) => scoped('queue', queue),
};

/** Sorts after every caller's own audience, and before the shared ones. */
const beforeShared = 'key';

export function isIn({ name, reach }: Caller, audience: string): boolean {
  if (!reach || audience === audiences.caller(name)) return true;
  const patterns = { key: reach.keys, queue: reach.queues }[scopeOf(audience)] ?? [];
  return patterns.some((pattern) => includes(pattern, unscoped(audience)));
}

const selectOwnBlobs = bulk({ blob: 'integer' }, (db, input, $: Params<{ audience: string }>) =>
  db
    .selectFrom(input)
    .select('blob')
    .where((eb) =>
      eb(
        eb
          .selectFrom('blobRefs')
          .select('blob')
          .whereRef('blobRefs.blob', '=', 'input.blob')
          .where('audience', '=', $.audience)
          .limit(sql.lit(1)),
        'is not',
        null,
      ),
    ),
);

/** Steps from one audience to the next, so that a file of a million jobs costs no more than a file of one. */
const selectNextAudiences = bulk({ blob: 'integer', audience: 'text' }, (db, input) =>
  db
    .selectFrom(input)
    .select((eb) => [
      'blob',
      eb
        .selectFrom('blobRefs')
        .select('audience')
        .whereRef('blobRefs.blob', '=', 'input.blob')
        .whereRef('blobRefs.audience', '>', 'input.audience')
        .orderBy('audience')
        .limit(sql.lit(1))
        .as('audience'),
    ]),
);

const selectOwnChunks = bulk({ id: 'text' }, (db, input, $: Params<{ audience: string }>) => {
  const ref = db
    .selectFrom('blobRefs')
    .select('blob')
    .where(sql<boolean>`blob_refs.blob = blob_holdings.blob`)
    .where('audience', '=', $.audience)
    .limit(sql.lit(1));
  const holding = db
    .selectFrom('blobHoldings')
    .select('blob')
    .where(sql<boolean>`chunk = input.id and ${ref} is not null`)
    .limit(sql.lit(1));
  return db.selectFrom(input).select('id').where(sql<boolean>`${holding} is not null`);
});

const selectHoldings = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db.selectFrom('blobHoldings').select(['chunk', 'blob']).where(dialect.among('chunk', $.ids)),
);

function reachesOthers({ reach }: Caller): boolean {
  return !reach || reach.keys.length + reach.queues.length > 0;
}

/** Those of `blobs` that the caller may read. */
export async function readableBlobs(tx: Transaction, caller: Caller, blobs: Iterable<number>): Promise<Set<number>> {
  let rows = [...new Set(blobs)].map((blob) => ({ blob, audience: caller.reach ? beforeShared : '' }));
  const own = caller.reach ? await tx.all(selectOwnBlobs, { rows, audience: audiences.caller(caller.name) }) : [];
  const readable = new Set(own.map(({ blob }) => blob));

  for (rows = rows.filter(({ blob }) => !readable.has(blob)); rows.length > 0 && reachesOthers(caller);) {
    const next = await tx.all(selectNextAudiences, { rows });
    rows = [];
    for (const { blob, audience } of next) {
      if (audience !== null && isIn(caller, audience)) readable.add(blob);
      else if (audience !== null) rows.push({ blob, audience });
    }
  }
  return readable;
}

/** Those of the stored chunks `ids` that are in a blob that the caller may read. */
export async function readableChunks(tx: Transaction, caller: Caller, ids: string[]): Promise<Set<string>> {
  if (!caller.reach || ids.length === 0) return new Set(ids);
  const own = await tx.all(selectOwnChunks, {
    rows: ids.map((id) => ({ id })),
    audience: audiences.caller(caller.name),
  });
  const readable = new Set(own.map(({ id }) => id));
  if (!reachesOthers(caller)) return readable;

  const holdings = await tx.all(selectHoldings, { ids: ids.filter((id) => !readable.has(id)) });
  const blobs = await readableBlobs(
    tx,
    caller,
    holdings.map(({ blob }) => blob),
  );
  for (const { chunk, blob } of holdings) if (blobs.has(blob)) readable.add(chunk);
  return readable;
}
