import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type KeyRequest, type SetGroupRequest, usual } from '../messages.js';
import { statement } from '../tables.js';
import { groupsOf, ownersOf } from './assign.js';
import { nextToken } from './fencing.js';
import { askBack } from './release.js';

const isKey = ($: Params<KeyRequest>) => sql<boolean>`pool = ${$.pool} and key = ${$.key}`;

const upsertGroup = statement((db, $: Params<KeyRequest & { group: string }>) =>
  db
    .insertInto('keyGroups')
    .values({ pool: $.pool, key: $.key, group: $.group })
    .onConflict((conflict) => conflict.columns(['pool', 'key']).doUpdateSet({ group: $.group })),
);

const deleteGroup = statement((db, $: Params<KeyRequest>) => db.deleteFrom('keyGroups').where(isKey($)));

const lockOrCreateKey = statement((db, $: Params<KeyRequest & { token: number; now: number }>) =>
  db
    .insertInto('assignments')
    .values({ pool: $.pool, key: $.key, token: $.token, version: 0, freedAt: $.now })
    .onConflict((conflict) => conflict.columns(['pool', 'key']).doUpdateSet({ version: sql`assignments.version` })),
);

const raiseToken = statement((db, $: Params<KeyRequest>) =>
  db.updateTable('assignments').set({ token: sql`token + 1` }).where(isKey($)),
);

const findAsked = statement((db, $: Params<KeyRequest>) =>
  db.selectFrom('assignments').select('token').where(isKey($)).where(sql<boolean>`ask = 'move'`),
);

export async function setGroup(tx: Transaction, { pool, key, group }: SetGroupRequest): Promise<void> {
  tx.run(lockOrCreateKey, { pool, key, token: nextToken(tx, undefined), now: tx.now });
  const [groups, owners] = await Promise.all([groupsOf(tx, pool, [key]), ownersOf(tx, pool, [key])]);
  if (group === undefined) tx.run(deleteGroup, { pool, key });
  else tx.run(upsertGroup, { pool, key, group });

  const owner = owners.get(key);
  const after = group ?? usual;
  // An assign that has read the old group then loses its race, and reads again.
  if (!owner) tx.run(raiseToken, { pool, key });
  else if (after !== (groups.get(key) ?? usual) && after !== owner.member.group) {
    await askBack(tx, [{ pool, key, token: owner.token, member: owner.member.id }], 'move');
  }
}

export async function isBeingHandedOver(tx: Transaction, { pool, key }: KeyRequest): Promise<boolean> {
  const [asked, owners] = await Promise.all([tx.first(findAsked, { pool, key }), ownersOf(tx, pool, [key])]);
  return asked !== undefined && owners.has(key);
}
