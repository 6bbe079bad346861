import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped, unscoped } from '../../support/scope.js';
import { usual, type Wish } from '../messages.js';
import { canIdle, statement } from '../tables.js';
import { Chooser } from './choice.js';
import { type Claim, storeClaims } from './claims.js';
import { type Ownership, readKeys } from './owners.js';
import { idleTime, traitsOf } from './pools.js';

type OfKeys = Params<{ ids: string[] }>;

const selectGroups = statement((db, $: OfKeys, dialect) =>
  db.selectFrom('keyGroups').select(['id', 'group']).where(dialect.among('id', $.ids)),
);

const updateIdleAt = statement((db, $: Params<{ ids: string[]; idleAt: number | null }>, dialect) =>
  db
    .updateTable('assignments')
    .set({ idleAt: sql`case when ${canIdle} then cast(${$.idleAt} as bigint) end` })
    .where(dialect.among('id', $.ids)),
);

async function groupsOf(tx: Transaction, pool: string, keys: string[]): Promise<Map<string, string>> {
  const rows = await tx.all(selectGroups, { ids: keys.map((key) => scoped(pool, key)) });
  return new Map(rows.map(({ id, group }) => [unscoped(id), group]));
}

export async function groupOf(tx: Transaction, pool: string, key: string): Promise<string | undefined> {
  return (await groupsOf(tx, pool, [key])).get(key);
}

/**
 * Gives each wish its key's owner, choosing one if need be, or the reason why there is none. Only
 * the chosen members and keys are locked. A wish that loses a race goes round again.
 */
export async function assignKeys(tx: Transaction, pool: string, wishes: Wish[]): Promise<(Ownership | string)[]> {
  const owners = new Map<string, Ownership>();
  const all = wishes.map((wish) => ({ wish, refusal: '' }));
  for (let open = all; open.length > 0; open = open.filter(({ wish, refusal }) => !refusal && !owners.has(wish.key))) {
    const keys = open.map(({ wish }) => wish.key);
    const [{ rows, members, live }, { idleMs, hasGroups }] = await Promise.all([
      readKeys(tx, pool, keys),
      traitsOf(tx, pool),
    ]);

    const lastTokens = new Map<string, number>();
    const nearlyIdle: string[] = [];
    for (const { at, member: memberId, token, checksum, idleAt } of rows) {
      const key = keys[at] as string;
      const member = live.get(memberId);
      if (member) owners.set(key, { member, token, checksum });
      else lastTokens.set(key, token);
      if (member && idleAt !== null && idleAt < tx.now + (idleMs ?? 0)) nearlyIdle.push(scoped(pool, key));
    }
    const idleAt = idleTime(tx, idleMs);
    if (nearlyIdle.length > 0) tx.run(updateIdleAt, { ids: nearlyIdle, idleAt });

    const free = keys.filter((key) => !owners.has(key));
    const groups = hasGroups ? await groupsOf(tx, pool, free) : undefined;
    const chooser = new Chooser(pool, members);
    const claims = new Map<string, Claim>();
    for (const entry of open) {
      const { key, labels, prefer } = entry.wish;
      if (owners.has(key) || claims.has(key)) continue;
      const group = groups?.get(key) ?? usual;
      const member = chooser.take({ group, labels, prefer });
      if (typeof member === 'string') entry.refusal = member;
      else {
        const missedGroup = member.group === group || prefer !== undefined ? undefined : group;
        const lastToken = lastTokens.get(key) ?? 0;
        claims.set(key, { key, labels, member, missedGroup, lastToken, token: 0, checksum: null });
      }
    }
    for (const claim of await storeClaims(tx, pool, [...claims.values()], idleAt)) owners.set(claim.key, claim);
  }
  return all.map(({ wish, refusal }) => owners.get(wish.key) ?? refusal);
}
