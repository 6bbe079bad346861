import { sql } from 'kysely';
import { type Params, rowLimit } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { hasOwner, type MemberRow, statement } from '../tables.js';
import { liveMembers, lockPoolMembers } from './members.js';
import { askBack } from './release.js';

/** A member may hold this share more than the least burdened one, and gives up this share of the gap at a time. */
const tolerance = 0.1;

/** By chance, so that busy keys and dormant ones move in the same share. */
const selectSomeKeys = statement((db, $: Params<{ member: number; take: number }>) =>
  db
    .selectFrom('assignments')
    .select(['id', 'token'])
    .where(hasOwner)
    .where('member', '=', $.member)
    .orderBy(sql`random()`)
    .limit(rowLimit($.take)),
);

/** A few keys of the member that has the most, or none if the members are about even. */
export function keysToSpread(members: MemberRow[]): { member: number; count: number } {
  const [fewest, ...others] = members.toSorted((a, b) => a.keys - b.keys);
  const most = others.at(-1);
  if (!fewest || !most || most.keys <= fewest.keys * (1 + tolerance) + 1) return { member: 0, count: 0 };
  return { member: most.id, count: Math.min(Math.ceil((most.keys - fewest.keys) * tolerance), batchLimits.items) };
}

export async function spreadKeys(tx: Transaction, pool: string): Promise<void> {
  await lockPoolMembers(tx, pool);
  const { member, count } = keysToSpread(await liveMembers(tx, pool));
  const keys = (await tx.all(selectSomeKeys, { member, take: count })).map((key) => ({ ...key, member }));
  await askBack(tx, keys, 'move');
}
