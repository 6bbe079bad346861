import type { Transaction } from '../../db/transaction.js';
import { requireHeartbeat } from '../../placement/rules/heartbeats.js';
import type { Caller } from '../../support/service.js';
import { onDeadline } from '../hold.js';
import type { ExchangeRequest, ExchangeResponse } from '../messages.js';
import { claimJobs } from './claim.js';
import { settleJobs } from './settle.js';

/** Records a worker's outcomes, and claims its next jobs. */
export async function exchange(
  tx: Transaction,
  caller: Caller,
  request: ExchangeRequest,
  random: () => number,
): Promise<ExchangeResponse> {
  const settling = settleJobs(tx, request, random);
  const claim = () => claimJobs(tx, caller, request);
  // Jobs that go back come before the rest. Otherwise the claim need not wait a round trip.
  const givesBack = request.outcomes.some(({ unfinished }) => unfinished);
  const [{ refused, tied }, jobs] = await Promise.all([
    settling,
    givesBack ? settling.then(claim) : claim(),
    requireHolder(tx, caller, request.clientId),
  ]);

  // The jobs that waited for these can start in this same commit.
  if (tied && jobs.length === 0 && request.take > 0) {
    await tx.catchUp();
    return { refused, jobs: await claim() };
  }
  return { refused, jobs };
}

export async function requireHolder(tx: Transaction, caller: Caller, clientId: number): Promise<void> {
  if (clientId !== onDeadline) await requireHeartbeat(tx, caller, clientId);
}
