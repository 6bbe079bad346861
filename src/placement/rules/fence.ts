import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';
import { scoped } from '../../support/scope.js';
import { type FenceMessage, usual } from '../messages.js';
import { statement } from '../tables.js';
import { leadOf } from './elections.js';
import { ownerOf } from './owners.js';

const holdKey = statement((db, $: Params<{ id: string }>, { lockShared }) =>
  db.selectFrom('assignments').select('token').where('id', '=', $.id).modifyEnd(lockShared),
);

const holdElection = statement((db, $: Params<{ name: string }>, { lockShared }) =>
  db.selectFrom('elections').select('token').where('name', '=', $.name).modifyEnd(lockShared),
);

/** Refuses a stale fence. A current one then has no successor until this transaction has ended. */
export async function requireFence(tx: Transaction, fence: FenceMessage): Promise<void> {
  const { token, pool = usual, key = '', election } = fence;
  if (election === undefined) tx.run(holdKey, { id: scoped(pool, key) });
  else tx.run(holdElection, { name: election });

  const holder = await (election === undefined ? ownerOf(tx, pool, key) : leadOf(tx, election));
  if (holder?.token === token) return;
  const what = election === undefined ? `the key ${quote(key)}` : `the lead of ${quote(election)}`;
  throw new WaybillError('FENCED', `Nothing was written: the token ${token} for ${what} is stale. Stop working on it.`);
}
