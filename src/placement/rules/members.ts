import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLimits } from '../../support/limits.js';
import { unscoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import type { AwaitKeysRequest, AwaitKeysResponse, MemberRequest } from '../messages.js';
import { bulk, hasOwner, type MemberRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { isLiveMember } from './heartbeats.js';

export type Own = MemberRequest & { owner: string };

const selectLive = statement((db, $: Params<{ pool: string; now: number }>) =>
  db.selectFrom('members').selectAll().where('pool', '=', $.pool).where(isLiveMember(db, $.now)).orderBy('name'),
);

const selectOfClient = statement((db, $: Params<{ clientId: number }>) =>
  db.selectFrom('members').select(['id', 'pool']).where('clientId', '=', $.clientId),
);

export const isOwn = ($: Params<Own>) => sql<boolean>`id = ${$.memberId} and pool = ${$.pool} and owner = ${$.owner}`;

const findOwn = statement((db, $: Params<Own & { now: number }>) =>
  db.selectFrom('members').select('id').where(isOwn($)).where(isLiveMember(db, $.now)),
);

const selectChanges = statement((db, $: Params<AwaitKeysRequest>) =>
  db
    .selectFrom('assignments')
    .select(['id', 'token', 'version', 'ask'])
    .where(hasOwner)
    .where('member', '=', $.memberId)
    .where('version', '>', $.after)
    .orderBy('version')
    .limit(sql.lit(batchLimits.items)),
);

const lockRows = statement((db, $: Params<{ ids: number[] }>, dialect) =>
  db
    .selectFrom('members')
    .select(['id', 'pool', 'clientId', 'available', 'passive', 'keys', 'version'])
    .where(dialect.among('id', $.ids))
    .orderBy('id')
    .modifyEnd(dialect.lock),
);

const updateTallies = bulk({ id: 'integer', keys: 'integer', version: 'integer' }, (db, input) =>
  db
    .updateTable('members')
    .from(input)
    .set({ keys: sql`input.keys`, version: sql`input.version` })
    .whereRef('members.id', '=', 'input.id'),
);

export type LockedMember = Pick<MemberRow, 'id' | 'pool' | 'clientId' | 'available' | 'passive' | 'keys' | 'version'>;

/** In name order. */
export function liveMembers(tx: Transaction, pool: string): Promise<MemberRow[]> {
  return tx.all(selectLive, { pool, now: tx.now });
}

export function membersOfClient(tx: Transaction, clientId: number) {
  return tx.all(selectOfClient, { clientId });
}

export async function isLiveAndOwn(tx: Transaction, caller: Caller, request: MemberRequest): Promise<boolean> {
  return (await tx.first(findOwn, { ...request, owner: caller.name, now: tx.now })) !== undefined;
}

/** Whoever changes a member's keys locks it first, and then stores its new `keys` and `version` by `saveMembers`. */
export async function lockMembers(tx: Transaction, ids: Iterable<number>): Promise<Map<number, LockedMember>> {
  const rows = await tx.all(lockRows, { ids: [...new Set(ids)] });
  return new Map(rows.map((member) => [member.id, member]));
}

/** Comes first in a handover, which locks a giver and then a taker. Two that crossed would deadlock. */
export async function lockPoolMembers(tx: Transaction, pool: string): Promise<void> {
  await lockMembers(
    tx,
    (await liveMembers(tx, pool)).map(({ id }) => id),
  );
}

export function saveMembers(tx: Transaction, members: Map<number, LockedMember>): void {
  const rows = [...members.values()];
  tx.run(updateTallies, { rows });
  for (const { id, passive } of rows) if (!passive) tx.notify(topics.member(id));
}

export async function keyChanges(
  tx: Transaction,
  caller: Caller,
  request: AwaitKeysRequest,
): Promise<AwaitKeysResponse> {
  const [live, rows] = await Promise.all([isLiveAndOwn(tx, caller, request), tx.all(selectChanges, request)]);
  if (!live) return { changes: [], gone: true };
  const changes = rows.map(({ id, token, version, ask }) => ({
    key: unscoped(id),
    token,
    version,
    ask: ask ?? undefined,
  }));
  return { changes, gone: false };
}
