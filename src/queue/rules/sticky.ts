import { sql } from 'kysely';
import type { Transaction } from '../../db/transaction.js';
import { assignKeys } from '../../placement/rules/assign.js';
import { requireHeartbeat } from '../../placement/rules/heartbeats.js';
import { join } from '../../placement/rules/joining.js';
import { liveMembers, membersOfClient } from '../../placement/rules/members.js';
import { setIdleTimeout } from '../../placement/rules/pools.js';
import { randomNumberId } from '../../support/ids.js';
import type { Caller } from '../../support/service.js';
import { bulk } from '../tables.js';
import { topics } from '../topics.js';
import { lockNext, type Order, type ReadyJob } from './ready.js';

// A sticky queue has a pool of its own, whose members are the clients that work it. A ready job is
// routed to its key's owner by the first claim that meets it.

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
  const [routed] = await Promise.all([
    tx.all(lockNext.usual.ordered, { ...order, route: clientId }),
    enlist(tx, caller, clientId, queue),
  ]);
  const lockOpen = routed.length > 0 ? lockNext.usual.ordered : lockNext.usual.any;
  const open = await tx.all(lockOpen, { ...order, take: Math.max(take, leastRouted) });

  const keyed = open.filter(({ line }) => line !== null);
  const wishes = keyed.map(({ line }) => ({ key: line as string, labels: [] }));
  const routes = new Map<ReadyJob, number>();
  for (const [index, owner] of (await assignKeys(tx, poolOf(queue), wishes)).entries()) {
    if (typeof owner !== 'string') routes.set(keyed[index] as ReadyJob, owner.member.clientId as number);
  }

  const ours = open.filter((job) => (routes.get(job) ?? clientId) === clientId);
  const taken = (routed.length > 0 ? [...routed, ...ours].sort(inReadyOrder) : ours).slice(0, take);
  for (const job of taken) routes.delete(job);
  tx.run(updateRoutes, { rows: [...routes].map(([{ ref }, route]) => ({ ref, route })) });
  if (routes.size > 0) tx.notify(topics.ready(queue));
  return taken;
}

/** The client's places in the pools of sticky queues other than those that it still works. */
export async function poolsToLeave(tx: Transaction, clientId: number, queues: string[]) {
  const worked = new Set(queues.map(poolOf));
  return (await membersOfClient(tx, clientId)).filter(({ pool }) => pool.startsWith(poolPrefix) && !worked.has(pool));
}

async function enlist(tx: Transaction, caller: Caller, clientId: number, queue: string): Promise<void> {
  const pool = poolOf(queue);
  if ((await liveMembers(tx, pool)).some((member) => member.clientId === clientId)) return;
  const { term, expiresAt } = await requireHeartbeat(tx, caller, clientId);
  if (expiresAt <= tx.now) return;
  await setIdleTimeout(tx, pool, idleMs);
  const member = { pool, memberId: randomNumberId(), clientId, term, id: String(clientId), labels: [], loadFactor: 0 };
  await join(tx, caller, member, { passive: true });
}

function inReadyOrder(a: ReadyJob, b: ReadyJob): number {
  return (a.rank ?? 0) - (b.rank ?? 0) || (a.runAt ?? 0) - (b.runAt ?? 0) || (a.seq ?? 0) - (b.seq ?? 0);
}
