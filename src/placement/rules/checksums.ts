import { type Expression, type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped, unscoped } from '../../support/scope.js';
import type { SetChecksumRequest } from '../messages.js';
import { type PlacementTables, statement } from '../tables.js';

/** The family whose checksums come with a key's assignment. */
const keyFamily = 'key';

/** Spelled so that no planner takes the index of expiries for it. */
const isKeptAt = (now: Expression<number>) => sql<boolean>`expires_at + 0 > ${now}`;

const upsertChecksum = statement((db, $: Params<PlacementTables['checksums']>) => {
  const value = { checksum: $.checksum, ttlMs: $.ttlMs, expiresAt: $.expiresAt };
  return db
    .insertInto('checksums')
    .values({ id: $.id, ...value })
    .onConflict((conflict) => conflict.column('id').doUpdateSet(value));
});

const liveChecksum = (db: Kysely<PlacementTables>, id: Expression<string>, now: Expression<number>) =>
  db.selectFrom('checksums').select('checksum').where('checksums.id', '=', id).where(isKeptAt(now));

const selectChecksum = statement((db, $: Params<{ id: string; now: number }>) => liveChecksum(db, $.id, $.now));

const renew = statement((db, $: Params<{ ids: string[]; now: number }>, dialect) =>
  db
    .updateTable('checksums')
    .set({ expiresAt: sql`ttl_ms + ${$.now}` })
    .where(dialect.among('id', $.ids))
    .where(isKeptAt($.now))
    .returning(['id', 'checksum']),
);

export function setChecksum(tx: Transaction, { family, key, checksum, ttlMs }: SetChecksumRequest): void {
  tx.run(upsertChecksum, { id: scoped(family, key), checksum, ttlMs, expiresAt: tx.now + ttlMs });
}

export async function checksumOf(tx: Transaction, family: string, key: string): Promise<string | undefined> {
  return (await tx.first(selectChecksum, { id: scoped(family, key), now: tx.now }))?.checksum;
}

/** For a query of assignments: the checksum that comes with `key`. */
export function checksumOfKey(db: Kysely<PlacementTables>, key: Expression<string>, now: Expression<number>) {
  return liveChecksum(db, sql`${sql.lit(scoped(keyFamily, ''))} || ${key}`, now);
}

/** Gives the checksums of those keys that have one. A new owner may need it for as long again. */
export async function renewChecksums(tx: Transaction, keys: string[]): Promise<Map<string, string>> {
  const rows = await tx.all(renew, { ids: keys.map((key) => scoped(keyFamily, key)), now: tx.now });
  return new Map(rows.map(({ id, checksum }) => [unscoped(id), checksum]));
}
