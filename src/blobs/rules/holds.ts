import { type Kysely, sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type BlobTables, statement } from '../tables.js';

// While there is a hold no pack is deleted, so a backup finds every pack that its snapshot names.

const deleteHold = statement((db, $: Params<{ id: string }>) => db.deleteFrom('packHolds').where('id', '=', $.id));

const deleteLapsed = statement((db, $: Params<{ now: number }>) =>
  db.deleteFrom('packHolds').where('until', '<=', $.now),
);

const insertHold = statement((db, $: Params<BlobTables['packHolds']>) =>
  db.insertInto('packHolds').values({ id: $.id, until: $.until }),
);

/** Takes or renews a hold. */
export function holdPacks(tx: Transaction, id: string, forMs: number): void {
  releasePacks(tx, id);
  tx.run(insertHold, { id, until: tx.now + forMs });
}

export function releasePacks(tx: Transaction, id: string): void {
  tx.run(deleteHold, { id });
  tx.run(deleteLapsed, { now: tx.now });
}

export function nothingIsHeld(db: Kysely<BlobTables>, $: Params<{ now: number }>) {
  return sql<boolean>`${db.selectFrom('packHolds').select('until').where('until', '>', $.now).limit(sql.lit(1))} is null`;
}
