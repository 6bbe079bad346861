import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import type { SetChecksumRequest } from '../messages.js';
import { type PlacementTables, statement } from '../tables.js';

/** The family whose checksums come with a key's assignment. */
export const keyFamily = 'key';

type Sought = Params<{ family: string; keys: string[]; now: number }>;

const upsertChecksum = statement((db, $: Params<PlacementTables['checksums']>) => {
  const value = { checksum: $.checksum, ttlMs: $.ttlMs, expiresAt: $.expiresAt };
  return db
    .insertInto('checksums')
    .values({ family: $.family, key: $.key, ...value })
    .onConflict((conflict) => conflict.columns(['family', 'key']).doUpdateSet(value));
});

const selectChecksums = statement((db, $: Sought, dialect) =>
  db
    .selectFrom('checksums')
    .select(['key', 'checksum'])
    .where('family', '=', $.family)
    .where(dialect.among('key', $.keys))
    .where('expiresAt', '>', $.now),
);

const renew = statement((db, $: Sought, dialect) =>
  db
    .updateTable('checksums')
    .set({ expiresAt: sql`ttl_ms + ${$.now}` })
    .where('family', '=', $.family)
    .where(dialect.among('key', $.keys))
    .where('expiresAt', '>', $.now),
);

export function setChecksum(tx: Transaction, checksum: Omit<SetChecksumRequest, 'fence'>): void {
  tx.run(upsertChecksum, { ...checksum, expiresAt: tx.now + checksum.ttlMs });
}

export async function checksumsOf(tx: Transaction, family: string, keys: string[]): Promise<Map<string, string>> {
  const rows = await tx.all(selectChecksums, { family, keys, now: tx.now });
  return new Map(rows.map(({ key, checksum }) => [key, checksum]));
}

/** A new owner may need its key's checksum for as long again. */
export function renewChecksums(tx: Transaction, keys: string[]): void {
  tx.run(renew, { family: keyFamily, keys, now: tx.now });
}
