import { sql } from 'kysely';
import type { Transaction } from '../../db/transaction.js';
import { assignKeys } from '../../placement/rules/assign.js';
import { requireHeartbeat } from '../../placement/rules/heartbeats.js';
import { join } from '../../placement/rules/joining.js';
import { liveMembers, membersOfClient } from '../../placement/rules/members.js';
import { setIdleTimeout } from '../../placement/rules/pools.js';
import { ownerLookup } from '../../placement/rules/settled-owner.js';
import type { MemberRow } from '../../placement/tables.js';
import { partition } from '../../support/groups.js';
import { randomNumberId } from '../../support/ids.js';
import type { Caller } from '../../support/service.js';
import { bulk } from '../tables.js';
import { topics } from '../topics.js';
import { lockNextOfSticky, type Order, type ReadyJob } from './ready.js';

// A sticky queue has a pool of its own, whose members are the clients that work it. A ready job is
// routed to its key's owner by the first other client whose claim meets it.

const poolPrefix = '#sticky/';
/** A key that has had no job for this long is forgotten. */
const idleMs = 86_400_000;
/** Even a small claim routes this many, or it could take many claims to reach a job of its own. */
const leastRouted = 64;

/** No user can name it. */
export const poolOf = (queue: string) => poolPrefix + queue;

const updateRoutes = bulk({ ref: 'ref', route: 'integer' }, (db, input, _, { refColumn }) =>
  db
    .updateTable('jobs')
    .from(input)
    .set({ route: sql`input.route` })
    .where(sql<boolean>`jobs.${sql.ref(refColumn)} = input.ref`),
);

/** Locks the next jobs that are this client's or anyone's, and routes those that it passes over. */
export async function lockNextSticky(tx: Transaction, caller: Caller, clientId: number, order: Order) {
  const { queue, take } = order;
  const pool = poolOf(queue);
  const [routed, members] = await Promise.all([
    tx.all(lockNextOfSticky.routed, { ...order, route: clientId }),
    liveMembers(tx, pool),
  ]);
  if (!members.some((member) => member.clientId === clientId)) await enlist(tx, caller, clientId, pool);
  const lockOpen = routed.length > 0 ? lockNextOfSticky.openOrdered : lockNextOfSticky.open;
  const wanted = { ...order, ...ownerLookup(pool, tx.now, idleMs), take: Math.max(take, leastRouted) };
  const open = await tx.all(lockOpen, wanted);
  const clients = await settleOwners(tx, pool, members, open);

  const [ours, others] = partition(open, ({ member }) => (clients.get(member) ?? clientId) === clientId);
  if (others.length > 0) {
    tx.run(updateRoutes, { rows: others.map(({ ref, member }) => ({ ref, route: clients.get(member) as number })) });
    tx.notify(topics.ready(queue));
  }
  return (routed.length > 0 ? [...routed, ...ours].sort(inReadyOrder) : ours).slice(0, take);
}

/** Sets the `member` of each keyed job whose key has no live owner. Gives the client of each live member. */
async function settleOwners(tx: Transaction, pool: string, members: MemberRow[], jobs: ReadyJob[]) {
  const clients = new Map<unknown, number | null>(members.map(({ id, clientId }) => [id, clientId]));
  const unsettled = jobs.filter(({ line, member }) => line !== null && !clients.has(member));
  const wishes = unsettled.map(({ line }) => ({ key: line as string, labels: [] }));
  for (const [index, owner] of (await assignKeys(tx, pool, wishes)).entries()) {
    if (typeof owner === 'string') continue;
    (unsettled[index] as ReadyJob).member = owner.member.id;
    clients.set(owner.member.id, owner.member.clientId);
  }
  return clients;
}

/** The client's places in the pools of sticky queues other than those that it still works. */
export async function poolsToLeave(tx: Transaction, clientId: number, queues: string[]) {
  const worked = new Set(queues.map(poolOf));
  return (await membersOfClient(tx, clientId)).filter(({ pool }) => pool.startsWith(poolPrefix) && !worked.has(pool));
}

async function enlist(tx: Transaction, caller: Caller, clientId: number, pool: string): Promise<void> {
  const { term, expiresAt } = await requireHeartbeat(tx, caller, clientId);
  if (expiresAt <= tx.now) return;
  await setIdleTimeout(tx, pool, idleMs);
  const member = { pool, memberId: randomNumberId(), clientId, term, id: String(clientId), labels: [], loadFactor: 0 };
  await join(tx, caller, member, { passive: true });
}

function inReadyOrder(a: ReadyJob, b: ReadyJob): number {
  return (a.rank ?? 0) - (b.rank ?? 0) || (a.runAt ?? 0) - (b.runAt ?? 0) || (a.seq ?? 0) - (b.seq ?? 0);
}
