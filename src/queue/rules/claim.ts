import type { Expression } from 'kysely';
import { type Params, rowLimit, rowRef } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import type { ClaimedJob, ExchangeRequest } from '../messages.js';
import { inState, isClaimable, isSuspect, lossesOfSuspect, statement } from '../tables.js';
import { topics } from '../topics.js';
import { start } from './moves.js';
import { overlay, settingsOf } from './settings.js';
import { transition } from './transition.js';
import { loadOutside } from './values.js';

const lockNext = (kind: Expression<boolean>, withLosses = false) =>
  statement((db, $: Params<{ queue: string; take: number }>, dialect) =>
    db
      .selectFrom('jobs')
      .select([rowRef(dialect), 'id', 'token', 'attempt', 'outsideBytes', 'settings', 'data'])
      .$if(withLosses, (jobs) => jobs.select('losses'))
      .where('queue', '=', $.queue)
      .where(kind)
      .orderBy('rank')
      .orderBy('runAt')
      .orderBy('seq')
      .limit(rowLimit($.take))
      .modifyEnd(dialect.lockFree),
  );

const lockNextClaimable = lockNext(isClaimable);
const lockNextSuspect = lockNext(isSuspect);
const lockNextWaiting = lockNext(inState('waiting'), true);

/** Starts up to `take` of the queue's ready jobs for a client, and no more bytes than fit a batch. */
export async function claimJobs(tx: Transaction, request: ExchangeRequest): Promise<ClaimedJob[]> {
  const { queue, clientId, claim, take, suspects, deadlineMs, endless } = request;
  if (take === 0) return [];
  const lock = deadlineMs === undefined ? (suspects ? lockNextSuspect : lockNextClaimable) : lockNextWaiting;
  const [settings, ready] = await Promise.all([
    settingsOf(tx, queue),
    tx.all(lock, { queue, take: Math.min(take, batchLimits.items) }),
  ]);
  if (settings.paused) return [];

  // A worker with no heartbeat has no review to fetch suspects by. It gets each in a batch of its own.
  const firstSuspect = ready.findIndex(({ losses = 0 }) => losses >= lossesOfSuspect);
  if (firstSuspect >= 0) ready.length = Math.max(1, firstSuspect);
  ready.length = batchLength(ready, (job) => job.data?.length ?? job.outsideBytes);
  const moving = ready.map(({ ref, id }) => ({ ref, id, queue, state: 'waiting' as const }));
  const deadline = deadlineMs === undefined ? null : tx.now + deadlineMs;
  transition(tx, start, moving, { holder: clientId, claim, deadline, endless: endless ? 1 : null });
  if (deadline !== null && moving.length > 0) tx.notify(topics.deadline);

  const large = ready.filter(({ data }) => data === null).map(({ id }) => id);
  const outside = await loadOutside(tx, 'data', large);
  return ready.map(({ id, token, attempt, data, settings: own }) => {
    const job: ClaimedJob = { id, token: token + 1, attempt: attempt + 1 };
    if (data === null) Object.assign(job, outside.get(id));
    else job.json = data;
    const { timeoutMs } = overlay(settings, own);
    if (timeoutMs !== undefined) job.timeoutMs = timeoutMs;
    return job;
  });
}
