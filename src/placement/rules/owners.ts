import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { scoped } from '../../support/scope.js';
import { type AssignmentRow, bulk, type MemberRow } from '../tables.js';
import { checksumOfKey } from './checksums.js';
import { liveMembers } from './members.js';

export interface Ownership {
  member: MemberRow;
  token: number;
  checksum: string | null;
  /** The key's group, if it had nobody to choose. */
  missedGroup?: string;
}

type OfPool = Params<{ prefix: string; now: number }>;

const selectStored = bulk({ at: 'integer', key: 'text' }, (db, input, $: OfPool, dialect) => {
  const match = sql<boolean>`id = ${$.prefix} || input.key`;
  return db
    .selectFrom(input)
    .innerJoin(dialect.sought('assignments', match).$castTo<AssignmentRow>().as('stored'), (join) => join.on(match))
    .select(['input.at', 'member', 'token', 'idleAt', checksumOfKey(db, sql.ref('input.key'), $.now).as('checksum')]);
});

/** `rows` are those of `keys` that are stored, each with its place in that list. */
export async function readKeys(tx: Transaction, pool: string, keys: string[]) {
  const params = { prefix: scoped(pool, ''), now: tx.now, rows: keys.map((key, at) => ({ at, key })) };
  // Keys are read before members. The other way round, a key could name a member that we had not seen join.
  const [rows, members] = await Promise.all([tx.all(selectStored, params), liveMembers(tx, pool)]);
  const live = new Map<number | null, MemberRow>(members.map((member) => [member.id, member]));
  return { rows, members, live };
}

/** The live owner of each key, if it has one. */
export async function ownersOf(tx: Transaction, pool: string, keys: string[]): Promise<(Ownership | undefined)[]> {
  const { rows, live } = await readKeys(tx, pool, keys);
  const owners = keys.map((): Ownership | undefined => undefined);
  for (const { at, member: memberId, token, checksum } of rows) {
    const member = live.get(memberId);
    if (member) owners[at] = { member, token, checksum };
  }
  return owners;
}

export async function ownerOf(tx: Transaction, pool: string, key: string): Promise<Ownership | undefined> {
  return (await ownersOf(tx, pool, [key]))[0];
}
