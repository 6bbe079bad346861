import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { longIdleMs, type UpkeepTask } from '../../db/upkeep.js';
import { batchLimits } from '../../support/limits.js';
import { unscoped } from '../../support/scope.js';
import { leaseEndOf } from '../rules/heartbeats.js';
import { lockMembers } from '../rules/members.js';
import { releaseKeys } from '../rules/release.js';
import { hasOwner, statement } from '../tables.js';

/** Its keys are free already, so this gives way to the calls that assign them again. */
const restMs = 50;

const findGone = statement((db) =>
  db
    .selectFrom('members')
    .select(['id as member', 'pool'])
    .where(leaseEndOf(db, 'members'), 'is', null)
    .limit(sql.lit(1)),
);

const selectKeys = statement((db, $: Params<{ member: number }>) =>
  db
    .selectFrom('assignments')
    .select(['id', 'token'])
    .where(hasOwner)
    .where('member', '=', $.member)
    .limit(sql.lit(batchLimits.items)),
);

const deleteMember = statement((db, $: Params<{ member: number }>) =>
  db.deleteFrom('members').where('id', '=', $.member),
);

/** Deletes members that can never be live again, once their keys no longer name them. */
export const clearGoneMembers: UpkeepTask = {
  async run(db, leads) {
    const gone = await db.read((tx) => tx.first(findGone, {}));
    if (!gone || !(await leads())) return longIdleMs;
    await db.write((tx) => clear(tx, gone));
    return restMs;
  },
};

async function clear(tx: Transaction, gone: { pool: string; member: number }): Promise<void> {
  await lockMembers(tx, [gone.member]);
  const keys = (await tx.all(selectKeys, gone)).map(({ id, token }) => ({ key: unscoped(id), token, handOver: false }));
  await releaseKeys(tx, gone.pool, gone.member, keys);
  if (keys.length < batchLimits.items) tx.run(deleteMember, gone);
}
