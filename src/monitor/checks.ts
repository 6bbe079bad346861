import { queueChecks } from '../queue/checks.js';
import { demand } from '../support/errors.js';
import { checkKey, checkName } from '../support/names.js';
import type * as messages from './messages.js';
import { spans } from './spans.js';

const maxTake = 200;

function checkOptionalQueue({ queue }: { queue?: string }): void {
  if (queue !== undefined) checkName('queue', queue);
}

/** By message name. */
export const monitorChecks = {
  TimetableRequest: checkOptionalQueue,
  LocateJobRequest: queueChecks.Hold,
  ListRelativesRequest: queueChecks.JobRequest,
  OwnedKeysRequest: ({ worker }: { worker: string }) => checkKey('worker id', worker),

  HistoryRequest(request: messages.HistoryRequest) {
    checkOptionalQueue(request);
    demand(Object.hasOwn(spans, request.span), `A span is one of ${Object.keys(spans).join(', ')}`);
  },

  SearchJobsRequest(request: messages.SearchJobsRequest) {
    queueChecks.ListRequest(request);
    if (request.text) checkKey('search', request.text);
    demand(request.take >= 1 && request.take <= maxTake, `take is from 1 to ${maxTake}`);
  },
};
