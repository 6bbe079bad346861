import type { Work } from '../generated/waybill/v1/queue_pb.js';
import { unfinished } from '../queue/hold.js';
import type { ExchangeRequest, ExchangeResponse } from '../queue/messages.js';
import type { Caller, Client } from '../support/service.js';
import type { Visit } from './visit.js';

/** Passes on the reply to a claim. If its client has hung up, or can't be sent more, the jobs go back at once. */
export async function deliver(
  work: Client<typeof Work>,
  { queue, clientId }: ExchangeRequest,
  response: ExchangeResponse,
  visit: Visit,
  caller: Caller,
): Promise<ExchangeResponse> {
  if (response.jobs.length === 0) return response;
  try {
    visit.signal.throwIfAborted();
    return visit.holdReply(response);
  } catch (error) {
    await work.exchange(
      { queue, clientId, claim: 0, take: 0, started: [], outcomes: response.jobs.map(unfinished) },
      { caller },
    );
    throw error;
  }
}
