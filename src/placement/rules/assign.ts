import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { usual, type Wish } from '../messages.js';
import { bulk, canIdle, type MemberRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { renewChecksums } from './checksums.js';
import { Chooser } from './choice.js';
import { nextToken } from './fencing.js';
import { liveMembers, lockMembers, saveMembers } from './members.js';
import { idleMsOf, idleTime } from './pools.js';

export interface Ownership {
  member: MemberRow;
  token: number;
  /** The key's group, if it had nobody to choose. */
  missedGroup?: string;
}

type OfKeys = { pool: string; keys: string[] };
type Written = Params<{ pool: string; idleAt: number | null }>;

const selectStored = statement((db, $: Params<OfKeys>, dialect) =>
  db
    .selectFrom('assignments')
    .select(['key', 'member', 'token', 'idleAt'])
    .where('pool', '=', $.pool)
    .where(dialect.among('key', $.keys)),
);

const selectGroups = statement((db, $: Params<OfKeys>, dialect) =>
  db.selectFrom('keyGroups').select(['key', 'group']).where('pool', '=', $.pool).where(dialect.among('key', $.keys)),
);

const claimColumns = { key: 'text', member: 'integer', token: 'integer', version: 'integer', labels: 'text?' } as const;

const insertClaims = bulk(claimColumns, (db, input, $: Written) =>
  db
    .insertInto('assignments')
    .columns(['key', 'member', 'token', 'version', 'labels', 'pool', 'idleAt'])
    .expression(sql`select *, ${$.pool}, ${$.idleAt} from ${input} where true`)
    .onConflict((conflict) => conflict.doNothing())
    .returning('key'),
);

const updateClaims = bulk({ ...claimColumns, lastToken: 'integer' }, (db, input, $: Written) =>
  db
    .updateTable('assignments')
    .from(input)
    .set({ member: sql`input.member`, token: sql`input.token`, version: sql`input.version`, labels: sql`input.labels` })
    .set({ ask: null, idleAt: $.idleAt, freedAt: null })
    .where('pool', '=', $.pool)
    .whereRef('assignments.key', '=', 'input.key')
    .whereRef('assignments.token', '=', 'input.lastToken')
    .returning(sql<string>`assignments.key`.as('key')),
);

const updateIdleAt = statement((db, $: Params<OfKeys & { idleAt: number | null }>, dialect) =>
  db
    .updateTable('assignments')
    .set({ idleAt: $.idleAt })
    .where('pool', '=', $.pool)
    .where(dialect.among('key', $.keys))
    .where(canIdle),
);

/** Keys are read before members. The other way round, a key could name a member that we had not seen join. */
async function readKeys(tx: Transaction, pool: string, keys: string[]) {
  const [rows, members] = await Promise.all([tx.all(selectStored, { pool, keys }), liveMembers(tx, pool)]);
  const live = new Map<number | null, MemberRow>(members.map((member) => [member.id, member]));
  return { rows, members, live };
}

/** Those of `keys` that have a live owner. */
export async function ownersOf(tx: Transaction, pool: string, keys: string[]): Promise<Map<string, Ownership>> {
  const { rows, live } = await readKeys(tx, pool, keys);
  const owners = new Map<string, Ownership>();
  for (const { key, member: id, token } of rows) {
    const member = live.get(id);
    if (member) owners.set(key, { member, token });
  }
  return owners;
}

export async function groupsOf(tx: Transaction, pool: string, keys: string[]): Promise<Map<string, string>> {
  return new Map((await tx.all(selectGroups, { pool, keys })).map(({ key, group }) => [key, group]));
}

/**
 * Gives each wish its key's owner, choosing one if need be, or the reason why there is none. Only
 * the chosen members and keys are locked. A wish that loses a race goes round again.
 */
export async function assignKeys(tx: Transaction, pool: string, wishes: Wish[]): Promise<(Ownership | string)[]> {
  const owners = new Map<string, Ownership>();
  const refusals = new Map<Wish, string>();
  for (let open = wishes; open.length > 0; open = open.filter((wish) => !owners.has(wish.key) && !refusals.has(wish))) {
    const keys = open.map(({ key }) => key);
    const [{ rows, members, live }, groups, idleMs] = await Promise.all([
      readKeys(tx, pool, keys),
      groupsOf(tx, pool, keys),
      idleMsOf(tx, pool),
    ]);

    const lastTokens = new Map<string, number>();
    const nearlyIdle: string[] = [];
    for (const { key, member: id, token, idleAt } of rows) {
      const member = live.get(id);
      if (member) owners.set(key, { member, token });
      else lastTokens.set(key, token);
      if (member && idleAt !== null && idleAt < tx.now + (idleMs ?? 0)) nearlyIdle.push(key);
    }
    const idleAt = idleTime(tx, idleMs);
    if (nearlyIdle.length > 0) tx.run(updateIdleAt, { pool, keys: nearlyIdle, idleAt });

    const chooser = new Chooser(pool, members);
    const claims = new Map<string, Claim>();
    for (const wish of open) {
      const { key, labels, prefer } = wish;
      if (owners.has(key) || claims.has(key)) continue;
      const group = groups.get(key) ?? usual;
      const member = chooser.take({ group, labels, prefer });
      if (typeof member === 'string') refusals.set(wish, member);
      else {
        const missedGroup = member.group === group || prefer !== undefined ? undefined : group;
        claims.set(key, { key, labels, member, missedGroup, lastToken: lastTokens.get(key) });
      }
    }
    for (const [key, ownership] of await storeClaims(tx, pool, [...claims.values()], idleAt))
      owners.set(key, ownership);
  }
  return wishes.map((wish) => owners.get(wish.key) ?? (refusals.get(wish) as string));
}

interface Claim extends Pick<Ownership, 'member' | 'missedGroup'> {
  key: string;
  labels: string[];
  lastToken: number | undefined;
}

/** Stores each claim whose member still has room and whose key nobody has taken since it was read. */
async function storeClaims(tx: Transaction, pool: string, claims: Claim[], idleAt: number | null) {
  const won = new Map<string, Ownership>();
  if (claims.length === 0) return won;
  const locked = await lockMembers(
    tx,
    claims.map(({ member }) => member.id),
  );

  const rows = [];
  // In one order, so that two transactions that claim the same keys can't deadlock.
  for (const { key, labels, member, missedGroup, lastToken = 0 } of claims.sort((a, b) => (a.key < b.key ? -1 : 1))) {
    const current = locked.get(member.id);
    if (!current?.available || current.clientId === null || current.keys >= (member.capacity ?? Infinity)) continue;
    current.keys++;
    const token = nextToken(tx, lastToken);
    const stored = labels.length > 0 ? JSON.stringify(labels) : null;
    rows.push({ key, member: member.id, token, version: ++current.version, labels: stored, lastToken, current });
    won.set(key, { member, token, missedGroup });
  }

  const written = await Promise.all([
    tx.all(insertClaims, { pool, idleAt, rows: rows.filter(({ lastToken }) => lastToken === 0) }),
    tx.all(updateClaims, { pool, idleAt, rows: rows.filter(({ lastToken }) => lastToken > 0) }),
  ]);
  if (written[0].length + written[1].length < rows.length) {
    const kept = new Set(written.flat().map(({ key }) => key));
    for (const { key, current } of rows) if (!kept.has(key) && won.delete(key)) current.keys--;
  }
  saveMembers(tx, locked);
  renewChecksums(tx, [...won.keys()]);
  if (idleAt !== null) tx.notify(topics.idle);
  return won;
}
