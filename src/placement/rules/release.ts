import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped, unscoped } from '../../support/scope.js';
import type { ReleasedKey } from '../messages.js';
import { type AssignmentRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { assignKeys } from './assign.js';
import { lockMembers, lockPoolMembers, saveMembers } from './members.js';

export type Held = Pick<AssignmentRow, 'id' | 'token'> & { member: number };

type Ask = NonNullable<AssignmentRow['ask']>;

const lockKeys = statement((db, $: Params<{ ids: string[] }>, dialect) =>
  db
    .selectFrom('assignments')
    .select(['id', 'member', 'token', 'labels'])
    .where(dialect.among('id', $.ids))
    .modifyEnd(dialect.lock),
);

const freeKeys = statement((db, $: Params<{ ids: string[]; now: number }>, dialect) =>
  db
    .updateTable('assignments')
    .set({ member: null, ask: null, idleAt: null, freedAt: $.now })
    .where(dialect.among('id', $.ids)),
);

const markAsked = statement((db, $: Params<Held & { ask: Ask; version: number }>) =>
  db
    .updateTable('assignments')
    .set({ ask: $.ask, idleAt: null, version: $.version })
    .where('id', '=', $.id)
    .where('token', '=', $.token)
    .where('freedAt', 'is', null),
);

/**
 * Frees those of `keys` that the member holds under these tokens, and finds new owners for those handed
 * over. Gives the groups for which another worker stood in.
 */
export async function releaseKeys(
  tx: Transaction,
  pool: string,
  member: number,
  keys: ReleasedKey[],
): Promise<string[]> {
  if (keys.some(({ handOver }) => handOver)) await lockPoolMembers(tx, pool);
  const given = new Map(keys.map((key) => [scoped(pool, key.key), key]));
  const [locked, rows] = await Promise.all([lockMembers(tx, [member]), tx.all(lockKeys, { ids: [...given.keys()] })]);
  const held = rows.filter((row) => row.member === member && row.token === given.get(row.id)?.token);
  tx.run(freeKeys, { ids: held.map(({ id }) => id), now: tx.now });
  for (const current of locked.values()) current.keys -= held.length;
  saveMembers(tx, locked);
  tx.notify(topics.released(pool));

  const wishes = held
    .filter(({ id }) => given.get(id)?.handOver)
    .map(({ id, labels }) => ({ key: unscoped(id), labels: JSON.parse(labels ?? '[]') }));
  const owners = await assignKeys(tx, pool, wishes);
  return [...new Set(owners.flatMap((owner) => (typeof owner === 'string' ? [] : (owner.missedGroup ?? []))))];
}

/**
 * Asks owners to release keys. A key stays until its owner does so or loses its lease, so that the
 * owner always knows first.
 */
export async function askBack(tx: Transaction, keys: Held[], ask: Ask): Promise<void> {
  const byMember = Map.groupBy(keys, ({ member }) => member);
  const locked = await lockMembers(tx, byMember.keys());
  for (const [member, current] of locked) {
    const held = byMember.get(member) ?? [];
    if (current.passive) {
      const released = held.map(({ id, token }) => ({ key: unscoped(id), token, handOver: ask === 'move' }));
      locked.delete(member);
      await releaseKeys(tx, current.pool, member, released);
    } else for (const key of held) tx.run(markAsked, { ...key, ask, version: ++current.version });
  }
  saveMembers(tx, locked);
}
