import type { Transaction } from '../../db/transaction.js';
import { tryLock } from '../../db/try-lock.js';
import { batchLength, batchLimits } from '../../support/limits.js';
import type { Caller } from '../../support/service.js';
import { onDeadline } from '../hold.js';
import type { ClaimedJob, ExchangeRequest } from '../messages.js';
import { lossesOfSuspect, unrouted } from '../tables.js';
import { topics } from '../topics.js';
import { filesOf } from './files.js';
import type { Fronts } from './fronts.js';
import { Allowance, startLimitMs } from './limits.js';
import { keyOf } from './lines.js';
import { start } from './moves.js';
import { lockNext, type ReadyJob } from './ready.js';
import { hasLimits, isSpecial, overlay, type Settings, settingsOf } from './settings.js';
import { lockNextSticky } from './sticky.js';
import { transition } from './transition.js';
import { loadOutside } from './values.js';

export interface Claimed {
  jobs: ClaimedJob[];
  metered?: boolean;
  atLimit?: boolean;
  /** A limit holds jobs back for this long, or until one stops running. */
  heldMs?: number;
}

/**
 * Starts up to `take` of the queue's ready jobs for a client, and no more bytes than fit a batch.
 * `settled` resolves once the rest of this exchange has been written.
 */
export async function claimJobs(
  tx: Transaction,
  caller: Caller,
  request: ExchangeRequest,
  settled: Promise<unknown>,
  fronts: Fronts,
): Promise<Claimed> {
  const { queue, clientId, suspects, ahead = 0 } = request;
  if (request.take === 0) return { jobs: [] };
  const lock = clientId === onDeadline ? lockNext.all : suspects ? lockNext.suspects : lockNext.usual;
  const order = { queue, route: unrouted, take: Math.min(request.take, batchLimits.items), now: tx.now };
  const [settings, plain] = await Promise.all([
    settingsOf(tx, queue),
    lock === lockNext.usual ? fronts.lockNext(tx, order) : tx.all(lock.ifPlain, order),
  ]);
  if (!isSpecial(settings)) return { jobs: await startJobs(tx, request, settings, plain) };
  if (settings.paused) return { jobs: [] };

  // The places that this exchange frees can then be filled at once.
  if (settings.globalConcurrency !== undefined) await settled.then(() => tx.catchUp());
  let allowance: Allowance | undefined;
  if (hasLimits(settings)) {
    const [locked, read] = await Promise.all([tryLock(tx, `limits ${queue}`), Allowance.read(tx, request, settings)]);
    if (!locked) return { jobs: [] };
    if (read.room <= 0) return { jobs: [], heldMs: read.waitMs };
    allowance = read;
    order.take = Math.max(0, Math.min(order.take, request.take - Math.max(0, ahead - read.spare), read.room));
  }

  const sticky = settings.sticky && lock === lockNext.usual;
  const next = sticky ? await lockNextSticky(tx, caller, clientId, order) : await tx.all(lock.any, order);
  const ready = allowance ? await allowance.admit(next) : next;
  const jobs = await startJobs(tx, request, settings, ready);
  if (!allowance) return { jobs };

  const metered = allowance.spend(ready.slice(0, jobs.length));
  if (metered)
    for (const job of jobs) job.startWithinMs = Math.min(job.startWithinMs ?? Infinity, startLimitMs(request));
  return { jobs, metered, atLimit: jobs.length === allowance.room };
}

/** Starts as many of `ready`, from the first, as make a batch. */
async function startJobs(tx: Transaction, request: ExchangeRequest, settings: Settings, ready: ReadyJob[]) {
  const { queue, clientId, claim, deadlineMs, endless } = request;
  // A suspect gets a batch of its own.
  const firstSuspect = ready.findIndex(({ losses = 0 }) => losses >= lossesOfSuspect);
  const fitting = batchLength(ready, (job) => (job.data?.length ?? 0) + job.outsideBytes);
  const batch = ready.slice(0, firstSuspect < 0 ? fitting : Math.min(fitting, Math.max(1, firstSuspect)));

  const moving = batch.map(({ ref, id }) => ({ ref, id, queue, state: 'waiting' as const }));
  const deadline = deadlineMs === undefined ? null : tx.now + deadlineMs;
  transition(tx, start, moving, { holder: clientId, claim, deadline, endless: endless ? 1 : null });
  if (deadline !== null && moving.length > 0) tx.notify(topics.deadline);

  const large = batch.filter(({ outsideBytes }) => outsideBytes > 0).map(({ id }) => id);
  const [outside, files] =
    large.length > 0 ? await Promise.all([loadOutside(tx, 'data', large), filesOf(tx, large)]) : [];
  return batch.map((row) => {
    const { id, token, attempt, data, line, awaiting, startBy, origin } = row;
    const job: ClaimedJob = { id, token: token + 1, attempt: attempt + 1 };
    if (data === null) Object.assign(job, outside?.get(id));
    else job.json = data;
    if (files?.has(id)) job.files = files.get(id);
    if (line !== null) job.key = keyOf(line);
    if (origin !== null) job.origin = origin;
    if (startBy !== null && attempt === 0) job.startWithinMs = startBy - tx.now;
    const { timeoutMs, trace, carriesInputs } = overlay(settings, row.settings);
    if (awaiting !== null || carriesInputs) job.hasInputs = true;
    if (timeoutMs !== undefined) job.timeoutMs = timeoutMs;
    if (trace !== undefined) job.trace = trace;
    return job;
  });
}
