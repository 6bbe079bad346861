import type { Context, Part } from '../db/part.js';
import { Waiters } from '../db/waiters.js';
import type { Queues, Work } from '../generated/waybill/v1/queue_pb.js';
import type { Implementation } from '../support/service.js';
import { queuesService } from './queues-service.js';
import { readyQueues } from './rules/readiness.js';
import { migrations } from './tables.js';
import { foldCounts } from './upkeep/fold-counts.js';
import { promoteDueJobs } from './upkeep/promote-due-jobs.js';
import { pruneFinishedJobs } from './upkeep/prune-finished-jobs.js';
import { rescueLostJobs } from './upkeep/rescue-lost-jobs.js';
import { workService } from './work-service.js';

export function queuePart(
  context: Context,
): Part<{ queues: Implementation<typeof Queues>; work: Implementation<typeof Work> }> {
  const idleWorkers = new Waiters(context.db, readyQueues);
  return {
    migrations,
    upkeep: [promoteDueJobs, rescueLostJobs, pruneFinishedJobs, foldCounts],
    services: { queues: queuesService(context.db, idleWorkers), work: workService(context, idleWorkers) },
  };
}
