import type { Database } from '../../db/database.js';
import { type Params, rowRef } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { requireHeartbeat } from '../../placement/rules/heartbeats.js';
import { leave } from '../../placement/rules/joining.js';
import { type Caller, canSee } from '../../support/service.js';
import { holdKey } from '../hold.js';
import type { Hold, ReviewRequest, ReviewResponse } from '../messages.js';
import { inState, isSuspect, statement, unrouted } from '../tables.js';
import { release } from './moves.js';
import { lanesWith } from './readiness.js';
import { poolsToLeave } from './sticky.js';
import { transition } from './transition.js';

const selectHeld = statement((db, $: Params<{ holder: number }>) =>
  db.selectFrom('jobs').select(['id', 'token', 'claim']).where(inState('running')).where('holder', '=', $.holder),
);

const lockStrays = statement((db, $: Params<{ ids: string[]; holder: number }>, dialect) =>
  db
    .selectFrom('jobs')
    .select([rowRef(dialect), 'id', 'queue', 'state', 'token'])
    .where(dialect.among('id', $.ids))
    .where('holder', '=', $.holder)
    .modifyEnd(dialect.lock),
);

const lanesWithSuspects = lanesWith(isSuspect);

/**
 * Frees the jobs that a client was given but never received, and the keys of sticky queues that it no
 * longer works. Names the jobs that it no longer has.
 */
export async function review(db: Database, caller: Caller, request: ReviewRequest): Promise<ReviewResponse> {
  const { clientId, held, lastClaim, openClaims, queues } = request;
  const lanes = queues.filter((queue) => canSee(caller, queue)).map((queue) => ({ queue, route: unrouted }));
  const [stored, suspects, pools] = await db.read((tx) =>
    Promise.all([
      tx.all(selectHeld, { holder: clientId }),
      lanesWithSuspects(tx, lanes),
      poolsToLeave(tx, clientId, queues),
      requireHeartbeat(tx, caller, clientId),
    ]),
  );

  const received = new Set(held.map(holdKey));
  const open = new Set<number | null>(openClaims);
  const strays = stored.filter(
    (job) => !received.has(holdKey(job)) && !open.has(job.claim) && (job.claim ?? 0) <= lastClaim,
  );
  if (strays.length > 0) await db.write((tx) => releaseStrays(tx, clientId, strays));
  for (const { id, pool } of pools) await db.write((tx) => leave(tx, caller, { pool, memberId: id }));

  const kept = new Set(stored.map(holdKey));
  return { lost: held.filter((job) => !kept.has(holdKey(job))), suspectQueues: suspects.map(({ queue }) => queue) };
}

/** Gives back jobs that were claimed for a client that will never see them. */
export async function releaseStrays(tx: Transaction, holder: number, strays: Hold[]): Promise<void> {
  const keys = new Set(strays.map(holdKey));
  const locked = await tx.all(lockStrays, { ids: strays.map(({ id }) => id), holder });
  const unchanged = locked.filter((job) => keys.has(holdKey(job)));
  transition(tx, release, unchanged, {});
}
