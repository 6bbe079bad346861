import { Work } from '../generated/waybill/v1/queue_pb.js';
import { onDeadline } from '../queue/hold.js';
import type { ClaimedJob, ExchangeRequest, Outcome } from '../queue/messages.js';
import type { FrontDesk } from './front-desk.js';
import type { Visit } from './visit.js';

// Work for clients that keep no heartbeat, and hold each job until a deadline instead.

type Order = Pick<ExchangeRequest, 'queue' | 'take' | 'waitMs' | 'deadlineMs' | 'endless'>;

export async function takeJobs(desk: FrontDesk, visit: Visit, order: Order): Promise<ClaimedJob[]> {
  return (
    await desk.call(
      Work.method.exchange,
      { ...order, clientId: onDeadline, claim: 0, started: [], outcomes: [] },
      visit,
    )
  ).jobs;
}

/** Gives the ids of the outcomes that were refused. */
export async function settleJobs(desk: FrontDesk, visit: Visit, queue: string, outcomes: Outcome[]): Promise<string[]> {
  if (outcomes.length === 0) return [];
  return (
    await desk.call(
      Work.method.exchange,
      { queue, clientId: onDeadline, claim: 0, started: [], outcomes, take: 0 },
      visit,
    )
  ).refused;
}
