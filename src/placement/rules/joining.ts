import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';
import { scoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { type JoinRequest, type MemberRequest, type Quota, type UpdateMemberRequest, usual } from '../messages.js';
import { type MemberRow, statement } from '../tables.js';
import { topics } from '../topics.js';
import { requireTerm } from './heartbeats.js';
import { isOwn, liveMembers, type Own } from './members.js';
import { lockPool } from './pools.js';

const insertMember = statement((db, $: Params<MemberRow>) =>
  db.insertInto('members').values({
    ...{ id: $.id, pool: $.pool, name: $.name, owner: $.owner, clientId: $.clientId, term: $.term, url: $.url },
    ...{ group: $.group, kept: $.kept, passive: $.passive, labels: $.labels, capacity: $.capacity },
    ...{ deployment: $.deployment, available: $.available, load: $.load, keys: 0, version: 0, joinedAt: $.joinedAt },
  }),
);

/** A fresh join always gets the name. A rejoin gets it unless a fresh one has come since its own. */
const takeName = statement((db, $: Params<{ id: string; firstMember: number; now: number; fresh: number }>) =>
  db
    .insertInto('workerNames')
    .values({ id: $.id, firstMember: $.firstMember, takenAt: $.now })
    .onConflict((conflict) =>
      conflict
        .column('id')
        .doUpdateSet({ firstMember: $.firstMember, takenAt: $.now })
        .where(sql<boolean>`${$.fresh} = 1 or worker_names.first_member = ${$.firstMember}`),
    )
    .returning('id'),
);

const retireNamed = statement((db, $: Params<{ pool: string; name: string }>) =>
  db
    .updateTable('members')
    .set({ clientId: null })
    .where('pool', '=', $.pool)
    .where('name', '=', $.name)
    .returning('id'),
);

const retireOwn = statement((db, $: Params<Own>) =>
  db.updateTable('members').set({ clientId: null }).where(isOwn($)).returning('id'),
);

const updateOwn = statement((db, $: Params<Own & { available: number; load: number }>) =>
  db.updateTable('members').set({ available: $.available, load: $.load }).where(isOwn($)),
);

/** Adds a member in place of any other with its id, and gives its group. */
export async function join(
  tx: Transaction,
  caller: Caller,
  request: JoinRequest,
  { passive = false } = {},
): Promise<string> {
  const { pool, id: name, memberId, clientId, term, rejoins, deployment = null } = request;
  const [{ quotas }, live] = await Promise.all([
    lockPool(tx, pool),
    liveMembers(tx, pool),
    requireTerm(tx, caller, clientId, term),
  ]);
  const namesake = live.find((member) => member.name === name);
  if (namesake?.id === memberId) return namesake.group;
  if (!passive) {
    const firstMember = rejoins ?? memberId;
    const bearer = await tx.first(takeName, {
      id: scoped(pool, name),
      firstMember,
      now: tx.now,
      fresh: Number(!rejoins),
    });
    if (!bearer) throw replacedError(name);
  }

  const peers = live.filter((member) => member !== namesake && member.deployment === deployment);
  const group = request.group ?? freeSeat(quotas, peers);
  announceGone(tx, await tx.all(retireNamed, { pool, name }));
  tx.run(insertMember, {
    ...{ id: memberId, pool, name, owner: caller.name, clientId, term, group, deployment, joinedAt: tx.now },
    url: request.url ?? null,
    kept: Number(request.group !== undefined),
    passive: Number(passive),
    labels: JSON.stringify(request.labels),
    capacity: request.capacity ?? null,
    available: Number(!request.unavailable),
    load: request.loadFactor,
    keys: 0,
    version: 0,
  });
  return group;
}

export function update(tx: Transaction, caller: Caller, { available, loadFactor, ...member }: UpdateMemberRequest) {
  tx.run(updateOwn, { ...member, owner: caller.name, available: Number(available), load: loadFactor });
}

/** Its keys are free at once, however many they are. Upkeep clears their rows later. */
export async function leave(tx: Transaction, caller: Caller, request: MemberRequest): Promise<void> {
  announceGone(tx, await tx.all(retireOwn, { ...request, owner: caller.name }));
}

function freeSeat(quotas: Quota[], peers: MemberRow[]): string {
  const seated = (group: string) => peers.filter((member) => !member.kept && member.group === group).length;
  return quotas.find(({ group, seats }) => seated(group) < seats)?.group ?? usual;
}

function announceGone(tx: Transaction, members: { id: number }[]): void {
  for (const { id } of members) tx.notify(topics.member(id));
  if (members.length > 0) tx.notify(topics.memberGone);
}

function replacedError(name: string): WaybillError {
  return new WaybillError(
    'REPLACED',
    `Another worker has joined as ${quote(name)}, so this one has lost its keys and left. Give each worker its own id.`,
  );
}
