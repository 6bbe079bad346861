import { Work } from '../generated/waybill/v1/queue_pb.js';
import type { ClaimedJob, ExchangeRequest, Outcome } from '../queue/messages.js';
import { abortError } from '../support/errors.js';
import type { FrontDesk } from './front-desk.js';
import type { Visit } from './visits.js';

// Work for clients that keep no heartbeat, and hold each job until a deadline instead.

type Order = Pick<ExchangeRequest, 'queue' | 'take' | 'waitMs' | 'deadlineMs' | 'endless'>;

/** If the client hangs up before they can be sent, the jobs go back at once. */
export async function takeJobs(desk: FrontDesk, visit: Visit, order: Order): Promise<ClaimedJob[]> {
  const { jobs } = await desk.call(Work.method.exchange, { ...order, clientId: 0, claim: 0, outcomes: [] }, visit);
  if (!visit.signal.aborted) return jobs;
  const outcomes = jobs.map(({ id, token }) => ({ id, token, unfinished: true }));
  await settleJobs(desk, visit, order.queue, outcomes);
  throw abortError(visit.signal);
}

/** Gives the ids of the outcomes that were refused. */
export async function settleJobs(desk: FrontDesk, visit: Visit, queue: string, outcomes: Outcome[]): Promise<string[]> {
  if (outcomes.length === 0) return [];
  return (await desk.call(Work.method.exchange, { queue, clientId: 0, claim: 0, outcomes, take: 0 }, visit)).refused;
}
