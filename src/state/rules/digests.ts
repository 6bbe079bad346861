import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { fingerprints, ticksPerMs } from '../stamps.js';
import { bulk, type EntryRow, isEmpty, statement } from '../tables.js';

// A digest is a sum of fingerprints, so a write changes it by adding the new one and taking away the old.

export const sumBytes = 6;
const modulus = 2 ** (8 * sumBytes);
/** Summing each half apart keeps SQL within 64 bits. */
const half = Math.sqrt(modulus);
/** The bucket that stands for all of a scope. */
const allTime = -1;

export const add = (a: number, b: number) => (a + b) % modulus;
export const subtract = (a: number, b: number) => (a + modulus - b) % modulus;

export type Counted = Pick<EntryRow, 'key' | 'stamp' | 'tag'>;

export interface Digested {
  id: number;
  salt: string;
  bucketMs: number;
  has(key: string): boolean;
}

/** Slices of `width` buckets each, from the bucket `from` up to `to`. */
export interface Grid {
  from: number;
  to: number;
  width: number;
}

const addSums = bulk({ scope: 'integer', bucket: 'integer', sum: 'integer', count: 'integer' }, (db, input) =>
  db
    .insertInto('stateDigests')
    .columns(['scope', 'bucket', 'sum', 'count'])
    .expression(sql`select * from ${input} where true`)
    .onConflict((conflict) =>
      conflict.columns(['scope', 'bucket']).doUpdateSet({
        sum: sql`(state_digests.sum + excluded.sum) % ${sql.lit(modulus)}`,
        count: sql`state_digests.count + excluded.count`,
      }),
    ),
);

const deleteEmpty = statement((db) => db.deleteFrom('stateDigests').where(isEmpty));

const selectSum = statement((db, $: Params<{ scope: number; bucket: number }>) =>
  db.selectFrom('stateDigests').select('sum').where('scope', '=', $.scope).where('bucket', '=', $.bucket),
);

const selectOldest = statement((db, $: Params<{ scope: number }>) =>
  db
    .selectFrom('stateDigests')
    .select('bucket')
    .where('scope', '=', $.scope)
    .where('bucket', '>', allTime)
    .orderBy('bucket')
    .limit(sql.lit(1)),
);

const selectSlices = statement((db, $: Params<Grid & { scope: number }>) =>
  db
    .selectFrom('stateDigests')
    .select([
      sql<number>`(bucket - cast(${$.from} as bigint)) / cast(${$.width} as bigint)`.as('slice'),
      sql<number>`cast(sum(sum / ${sql.lit(half)}) as bigint)`.as('high'),
      sql<number>`cast(sum(sum % ${sql.lit(half)}) as bigint)`.as('low'),
    ])
    .where('scope', '=', $.scope)
    .where('bucket', '>=', $.from)
    .where('bucket', '<', $.to)
    .groupBy(sql`1`),
);

/** Brings the digests of `scopes` up to date with entries that have come and gone. */
export function countIn(tx: Transaction, scopes: Digested[], come: Counted[], gone: Counted[]): void {
  const rows = scopes.flatMap(({ id: scope, salt, bucketMs, has }) => {
    const changes = new Map<number, { scope: number; bucket: number; sum: number; count: number }>();
    for (const [entries, sign] of [
      [come, 1],
      [gone, -1],
    ] as const) {
      const own = entries.filter(({ key }) => has(key));
      if (own.length === 0) continue;
      const prints = fingerprints(salt, own);
      for (const [index, { stamp }] of own.entries()) {
        const print = prints.readUIntLE(index * 16, sumBytes);
        for (const bucket of [Math.floor(stamp / (bucketMs * ticksPerMs)), allTime]) {
          const change = changes.getOrInsertComputed(bucket, () => ({ scope, bucket, sum: 0, count: 0 }));
          change.sum = (sign > 0 ? add : subtract)(change.sum, print);
          change.count += sign;
        }
      }
    }
    return [...changes.values()];
  });
  if (rows.length > 0) tx.run(addSums, { rows });
  if (rows.some(({ count }) => count < 0)) tx.run(deleteEmpty, {});
}

export async function totalOf(tx: Transaction, scope: number): Promise<number> {
  return (await tx.first(selectSum, { scope, bucket: allTime }))?.sum ?? 0;
}

export async function oldestBucketOf(tx: Transaction, scope: number): Promise<number | undefined> {
  return (await tx.first(selectOldest, { scope }))?.bucket;
}

/** The sum of each slice of a grid. If it is `open`, its last slice also takes all later buckets. */
export async function sumsOver(tx: Transaction, scope: number, grid: Grid, open: boolean): Promise<number[]> {
  const sums = Array<number>(Math.ceil((grid.to - grid.from) / grid.width)).fill(0);
  const to = open ? Number.MAX_SAFE_INTEGER : grid.to;
  for (const { slice, high, low } of await tx.all(selectSlices, { ...grid, to, scope })) {
    const index = Math.min(slice, sums.length - 1);
    sums[index] = add(sums[index] as number, add((high % half) * half, low % modulus));
  }
  return sums;
}
