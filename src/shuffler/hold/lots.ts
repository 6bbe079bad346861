import { randomFillSync } from 'node:crypto';
import { sql } from 'kysely';
import { annexPageBytes } from '../../db/annex.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type HoldTables, statement } from './tables.js';

// SQLite zeroes a deleted row, but not the copies that it left behind when it moved that row between pages. So reports
// are stored under a key, and it is the key that is destroyed. It ends a value too long for a page, which puts it on
// an overflow page. Those never move.

const keyBytes = 16;

type Lot = Omit<HoldTables['shufflerLots'], 'secret'>;

const selectLots = statement((db, $: Params<{ pile: number }>) =>
  db.selectFrom('shufflerLots').select(['arrival', 'secret']).where('pile', '=', $.pile),
);

const insertLot = statement((db, $: Params<HoldTables['shufflerLots']>) =>
  db.insertInto('shufflerLots').values({ pile: $.pile, arrival: $.arrival, topic: $.topic, secret: $.secret }),
);

/** The sum keeps PostgreSQL from reading the whole index by arrival. */
export const deleteLots = statement((db, $: Params<{ pile: number; through: number }>) =>
  db.deleteFrom('shufflerLots').where('pile', '=', $.pile).where(sql<boolean>`arrival + 0 <= ${$.through}`),
);

const toKey = (secret: Uint8Array) => secret.subarray(-keyBytes);

/** By day of arrival. */
export async function keysOf(tx: Transaction, pile: number): Promise<Map<number, Uint8Array>> {
  return new Map((await tx.all(selectLots, { pile })).map(({ arrival, secret }) => [arrival, toKey(secret)]));
}

/** Makes the lot if it is new. */
export async function keyFor(tx: Transaction, lot: Lot): Promise<Uint8Array> {
  const known = (await keysOf(tx, lot.pile)).get(lot.arrival);
  if (known) return known;
  const secret = randomFillSync(new Uint8Array(annexPageBytes), annexPageBytes - keyBytes);
  tx.run(insertLot, { ...lot, secret });
  return toKey(secret);
}
