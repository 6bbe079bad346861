import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped, unscoped } from '../../support/scope.js';
import type { SetChecksumRequest } from '../messages.js';
import { type PlacementTables, statement } from '../tables.js';

/** The family whose checksums come with a key's assignment. */
export const keyFamily = 'key';

type Sought = Params<{ ids: string[]; now: number }>;

const upsertChecksum = statement((db, $: Params<PlacementTables['checksums']>) => {
  const value = { checksum: $.checksum, ttlMs: $.ttlMs, expiresAt: $.expiresAt };
  return db
    .insertInto('checksums')
    .values({ id: $.id, ...value })
    .onConflict((conflict) => conflict.column('id').doUpdateSet(value));
});

const selectChecksums = statement((db, $: Sought, dialect) =>
  db.selectFrom('checksums').select(['id', 'checksum', 'expiresAt']).where(dialect.among('id', $.ids)),
);

const renew = statement((db, $: Sought, dialect) =>
  db
    .updateTable('checksums')
    .set({ expiresAt: sql`case when expires_at > ${$.now} then ttl_ms + ${$.now} else expires_at end` })
    .where(dialect.among('id', $.ids)),
);

export function setChecksum(tx: Transaction, { family, key, checksum, ttlMs }: SetChecksumRequest): void {
  tx.run(upsertChecksum, { id: scoped(family, key), checksum, ttlMs, expiresAt: tx.now + ttlMs });
}

export async function checksumsOf(tx: Transaction, family: string, keys: string[]): Promise<Map<string, string>> {
  const rows = await tx.all(selectChecksums, { ids: keys.map((key) => scoped(family, key)), now: tx.now });
  return new Map(
    rows.filter(({ expiresAt }) => expiresAt > tx.now).map(({ id, checksum }) => [unscoped(id), checksum]),
  );
}

/** A new owner may need its key's checksum for as long again. */
export function renewChecksums(tx: Transaction, keys: string[]): void {
  tx.run(renew, { ids: keys.map((key) => scoped(keyFamily, key)), now: tx.now });
}
