import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import { type KeyRequest, type SetGroupRequest, usual } from '../messages.js';
import { statement } from '../tables.js';
import { groupOf } from './assign.js';
import { liveMembers, lockPoolMembers } from './members.js';
import { nextToken } from './next-token.js';
import { ownerOf } from './owners.js';
import { askBack } from './release.js';

type OfKey = Params<{ id: string }>;

const upsertGroup = statement((db, $: Params<{ id: string; group: string }>) =>
  db
    .insertInto('keyGroups')
    .values({ id: $.id, group: $.group })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ group: $.group })),
);

const deleteGroup = statement((db, $: OfKey) => db.deleteFrom('keyGroups').where('id', '=', $.id));

const lockOrCreateKey = statement((db, $: Params<{ id: string; token: number; now: number }>) =>
  db
    .insertInto('assignments')
    .values({ id: $.id, token: $.token, lastToken: 0, version: 0, freedAt: $.now })
    .onConflict((conflict) => conflict.column('id').doUpdateSet({ version: sql`assignments.version` })),
);

const raiseToken = statement((db, $: OfKey) =>
  db.updateTable('assignments').set({ token: sql`token + 1` }).where('id', '=', $.id),
);

const selectAsk = statement((db, $: OfKey) => db.selectFrom('assignments').select('ask').where('id', '=', $.id));

export async function setGroup(tx: Transaction, { pool, key, group }: SetGroupRequest): Promise<void> {
  const id = scoped(pool, key);
  // Members come before keys in every transaction.
  await lockPoolMembers(tx, pool);
  tx.run(lockOrCreateKey, { id, token: nextToken(tx, undefined), now: tx.now });
  const [before = usual, owner, members] = await Promise.all([
    groupOf(tx, pool, key),
    ownerOf(tx, pool, key),
    liveMembers(tx, pool),
  ]);
  if (group === undefined) tx.run(deleteGroup, { id });
  else tx.run(upsertGroup, { id, group });

  const after = group ?? usual;
  const served = members.some((member) => member.group === after && member.available);
  // An assign that has read the old group then loses its race, and reads again.
  if (!owner) tx.run(raiseToken, { id });
  else if (after !== owner.member.group && (served || after !== before)) {
    await askBack(tx, [{ id, token: owner.token, member: owner.member.id }], 'move');
  }
}

export async function isBeingHandedOver(tx: Transaction, { pool, key }: KeyRequest): Promise<boolean> {
  const [row, owner] = await Promise.all([tx.first(selectAsk, { id: scoped(pool, key) }), ownerOf(tx, pool, key)]);
  return row?.ask === 'move' && owner !== undefined;
}
