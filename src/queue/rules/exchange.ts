import type { Transaction } from '../../db/transaction.js';
import { requireHeartbeat } from '../../placement/rules/heartbeats.js';
import type { Caller } from '../../support/service.js';
import { onDeadline } from '../hold.js';
import type { ExchangeRequest } from '../messages.js';
import { type Claimed, claimJobs } from './claim.js';
import type { Fronts } from './fronts.js';
import { confirmStarts } from './limits.js';
import { settleJobs } from './settle.js';

/** Records a worker's outcomes, and claims its next jobs. */
export async function exchange(
  tx: Transaction,
  caller: Caller,
  request: ExchangeRequest,
  random: () => number,
  fronts: Fronts,
): Promise<Claimed & { refused: string[] }> {
  confirmStarts(tx, request);
  const settling = settleJobs(tx, request, random);
  const claim = () => claimJobs(tx, caller, request, settling, fronts);
  // Jobs that go back come before the rest. Otherwise the claim need not wait a round trip.
  const givesBack = request.outcomes.some(({ unfinished }) => unfinished);
  const [{ refused, tied }, claimed] = await Promise.all([
    settling,
    givesBack ? settling.then(claim) : claim(),
    requireHolder(tx, caller, request.clientId),
  ]);
  if (!tied || claimed.jobs.length > 0 || request.take === 0) return { refused, ...claimed };

  // The jobs that waited for these can start in this same commit.
  await tx.catchUp();
  return { refused, ...(await claim()) };
}

export async function requireHolder(tx: Transaction, caller: Caller, clientId: number): Promise<void> {
  if (clientId !== onDeadline) await requireHeartbeat(tx, caller, clientId);
}
