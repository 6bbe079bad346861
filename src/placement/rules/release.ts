import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { groupBy } from '../../support/groups.js';
import type { ReleasedKey, Wish } from '../messages.js';
import { type AssignmentRow, bulk } from '../tables.js';
import { topics } from '../topics.js';
import { assignKeys } from './assign.js';
import { lockMembers, saveMembers } from './members.js';

export type Held = Pick<AssignmentRow, 'pool' | 'key' | 'token'> & { member: number };

type Ask = NonNullable<AssignmentRow['ask']>;
type OfMember = { pool: string; member: number };

const isHeld = ($: Params<OfMember>) =>
  sql<boolean>`pool = ${$.pool} and assignments.key = input.key and assignments.token = input.token and member = ${$.member}`;

const freeKeys = bulk({ key: 'text', token: 'integer' }, (db, input, $: Params<OfMember & { now: number }>) =>
  db
    .updateTable('assignments')
    .from(input)
    .set({ member: null, ask: null, idleAt: null, freedAt: $.now })
    .where(isHeld($))
    .returning([sql<string>`assignments.key`.as('key'), 'labels']),
);

const markAsked = bulk(
  { key: 'text', token: 'integer', version: 'integer' },
  (db, input, $: Params<OfMember & { ask: Ask }>) =>
    db
      .updateTable('assignments')
      .from(input)
      .set({ ask: $.ask, idleAt: null, version: sql`input.version` })
      .where(isHeld($)),
);

/** Frees those of `keys` that the member holds under these tokens, and finds new owners for those handed over. */
export async function releaseKeys(tx: Transaction, { pool, member }: OfMember, keys: ReleasedKey[]): Promise<void> {
  const [locked, freed] = await Promise.all([
    lockMembers(tx, [member]),
    tx.all(freeKeys, { pool, member, now: tx.now, rows: keys }),
  ]);
  for (const current of locked.values()) current.keys -= freed.length;
  saveMembers(tx, locked);
  tx.notify(topics.released(pool));

  const handedOver = new Set(keys.filter(({ handOver }) => handOver).map(({ key }) => key));
  const wishes: Wish[] = freed
    .filter(({ key }) => handedOver.has(key))
    .map(({ key, labels }) => ({ key, labels: JSON.parse(labels ?? '[]') }));
  await assignKeys(tx, pool, wishes);
}

/**
 * Asks owners to release keys. A key stays until its owner does so or loses its lease, so that the
 * owner always knows first.
 */
export async function askBack(tx: Transaction, keys: Held[], ask: Ask): Promise<void> {
  const byMember = groupBy(keys, ({ member }) => member);
  const locked = await lockMembers(tx, byMember.keys());
  for (const [member, held] of byMember) {
    const current = locked.get(member);
    const { pool } = held[0] as Held;
    if (current && !current.passive) {
      tx.run(markAsked, { pool, member, ask, rows: held.map((key) => ({ ...key, version: ++current.version })) });
    } else {
      locked.delete(member);
      const released = held.map((key) => ({ ...key, handOver: ask === 'move' }));
      await releaseKeys(tx, { pool, member }, released);
    }
  }
  saveMembers(tx, locked);
}
