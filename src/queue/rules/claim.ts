import type { Transaction } from '../../db/transaction.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import { unscoped } from '../../support/scope.js';
import type { Caller } from '../../support/service.js';
import { onDeadline } from '../hold.js';
import type { ClaimedJob, ExchangeRequest } from '../messages.js';
import { lossesOfSuspect, unrouted } from '../tables.js';
import { topics } from '../topics.js';
import { start } from './moves.js';
import { lockNext, type ReadyJob } from './ready.js';
import { isSpecial, overlay, type Settings, settingsOf } from './settings.js';
import { lockNextSticky } from './sticky.js';
import { transition } from './transition.js';
import { loadOutside } from './values.js';

/** Starts up to `take` of the queue's ready jobs for a client, and no more bytes than fit a batch. */
export async function claimJobs(tx: Transaction, caller: Caller, request: ExchangeRequest): Promise<ClaimedJob[]> {
  const { queue, clientId, suspects } = request;
  if (request.take === 0) return [];
  const lock = clientId === onDeadline ? lockNext.all : suspects ? lockNext.suspects : lockNext.usual;
  const order = { queue, route: unrouted, take: Math.min(request.take, batchLimits.items) };
  const [settings, plain] = await Promise.all([settingsOf(tx, queue), tx.all(lock.ifPlain, order)]);
  if (!isSpecial(settings)) return startJobs(tx, request, settings, plain);
  if (settings.paused) return [];

  const sticky = settings.sticky && lock === lockNext.usual;
  const ready = sticky ? await lockNextSticky(tx, caller, clientId, order) : await tx.all(lock.any, order);
  return startJobs(tx, request, settings, ready);
}

async function startJobs(tx: Transaction, request: ExchangeRequest, settings: Settings, ready: ReadyJob[]) {
  const { queue, clientId, claim, deadlineMs, endless } = request;
  // A suspect gets a batch of its own.
  const firstSuspect = ready.findIndex(({ losses = 0 }) => losses >= lossesOfSuspect);
  if (firstSuspect >= 0) ready.length = Math.max(1, firstSuspect);
  ready.length = batchLength(ready, (job) => job.data?.length ?? job.outsideBytes);

  const moving = ready.map(({ ref, id }) => ({ ref, id, queue, state: 'waiting' as const }));
  const deadline = deadlineMs === undefined ? null : tx.now + deadlineMs;
  transition(tx, start, moving, { holder: clientId, claim, deadline, endless: endless ? 1 : null });
  if (deadline !== null && moving.length > 0) tx.notify(topics.deadline);

  const large = ready.filter(({ data }) => data === null).map(({ id }) => id);
  const outside = await loadOutside(tx, 'data', large);
  return ready.map(({ id, token, attempt, data, line, settings: own }) => {
    const job: ClaimedJob = { id, token: token + 1, attempt: attempt + 1 };
    if (data === null) Object.assign(job, outside.get(id));
    else job.json = data;
    if (line !== null) job.key = unscoped(line);
    const { timeoutMs } = overlay(settings, own);
    if (timeoutMs !== undefined) job.timeoutMs = timeoutMs;
    return job;
  });
}
