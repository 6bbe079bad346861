import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped, unscoped } from '../../support/scope.js';
import { usual, type Wish } from '../messages.js';
import { canIdle, type MemberRow, statement } from '../tables.js';
import { Chooser } from './choice.js';
import { type Claim, storeClaims } from './claims.js';
import { liveMembers } from './members.js';
import { idleTime, traitsOf } from './pools.js';

export interface Ownership {
  member: MemberRow;
  token: number;
  /** The key's group, if it had nobody to choose. */
  missedGroup?: string;
}

type OfKeys = Params<{ ids: string[] }>;

const selectStored = statement((db, $: OfKeys, dialect) =>
  db.selectFrom('assignments').select(['id', 'member', 'token', 'idleAt']).where(dialect.among('id', $.ids)),
);

const selectGroups = statement((db, $: OfKeys, dialect) =>
  db.selectFrom('keyGroups').select(['id', 'group']).where(dialect.among('id', $.ids)),
);

const updateIdleAt = statement((db, $: Params<{ ids: string[]; idleAt: number | null }>, dialect) =>
  db
    .updateTable('assignments')
    .set({ idleAt: sql`case when ${canIdle} then cast(${$.idleAt} as bigint) end` })
    .where(dialect.among('id', $.ids)),
);

/** Keys are read before members. The other way round, a key could name a member that we had not seen join. */
async function readKeys(tx: Transaction, pool: string, ids: string[]) {
  const [rows, members] = await Promise.all([tx.all(selectStored, { ids }), liveMembers(tx, pool)]);
  const live = new Map<number | null, MemberRow>(members.map((member) => [member.id, member]));
  return { rows, members, live };
}

/** Those of `keys` that have a live owner. */
export async function ownersOf(tx: Transaction, pool: string, keys: string[]): Promise<Map<string, Ownership>> {
  const ids = keys.map((key) => scoped(pool, key));
  const { rows, live } = await readKeys(tx, pool, ids);
  const owners = new Map<string, Ownership>();
  for (const { id, member: memberId, token } of rows) {
    const member = live.get(memberId);
    if (member) owners.set(unscoped(id), { member, token });
  }
  return owners;
}

export async function groupOf(tx: Transaction, pool: string, key: string): Promise<string | undefined> {
  return (await tx.first(selectGroups, { ids: [scoped(pool, key)] }))?.group;
}

/**
 * Gives each wish its key's owner, choosing one if need be, or the reason why there is none. Only
 * the chosen members and keys are locked. A wish that loses a race goes round again.
 */
export async function assignKeys(tx: Transaction, pool: string, wishes: Wish[]): Promise<(Ownership | string)[]> {
  const owners = new Map<string, Ownership>();
  const all = wishes.map((wish) => ({ wish, id: scoped(pool, wish.key), refusal: '' }));
  for (let open = all; open.length > 0; open = open.filter(({ id, refusal }) => !refusal && !owners.has(id))) {
    const ids = open.map(({ id }) => id);
    const [{ rows, members, live }, { idleMs, hasGroups }] = await Promise.all([
      readKeys(tx, pool, ids),
      traitsOf(tx, pool),
    ]);

    const lastTokens = new Map<string, number>();
    const nearlyIdle: string[] = [];
    for (const { id, member: memberId, token, idleAt } of rows) {
      const member = live.get(memberId);
      if (member) owners.set(id, { member, token });
      else lastTokens.set(id, token);
      if (member && idleAt !== null && idleAt < tx.now + (idleMs ?? 0)) nearlyIdle.push(id);
    }
    const idleAt = idleTime(tx, idleMs);
    if (nearlyIdle.length > 0) tx.run(updateIdleAt, { ids: nearlyIdle, idleAt });

    const grouped = hasGroups ? await tx.all(selectGroups, { ids: ids.filter((id) => !owners.has(id)) }) : [];
    const groups = new Map(grouped.map(({ id, group }) => [id, group]));
    const chooser = new Chooser(pool, members);
    const claims = new Map<string, Claim>();
    for (const entry of open) {
      const { id, wish } = entry;
      if (owners.has(id) || claims.has(id)) continue;
      const group = groups.get(id) ?? usual;
      const member = chooser.take({ group, labels: wish.labels, prefer: wish.prefer });
      if (typeof member === 'string') entry.refusal = member;
      else {
        const missedGroup = member.group === group || wish.prefer !== undefined ? undefined : group;
        claims.set(id, { id, wish, member, missedGroup, lastToken: lastTokens.get(id) ?? 0, token: 0 });
      }
    }
    for (const claim of await storeClaims(tx, [...claims.values()], idleAt)) owners.set(claim.id, claim);
  }
  return all.map(({ id, refusal }) => owners.get(id) ?? refusal);
}
