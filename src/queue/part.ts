import type { Context, Part } from '../db/part.js';
import type { Gauges } from '../generated/waybill/local/oversight_pb.js';
import type { Queues, Work } from '../generated/waybill/v1/queue_pb.js';
import type { Implementation } from '../support/service.js';
import { IdleWorkers } from './idle-workers.js';
import { queuesService } from './queues-service.js';
import { followUp } from './rules/follow-up.js';
import { measure } from './rules/measure.js';
import { migrations } from './tables.js';
import { expireDeadlines } from './upkeep/expire-deadlines.js';
import { foldCounts } from './upkeep/fold-counts.js';
import { followNudges } from './upkeep/follow-nudges.js';
import { promoteDueJobs } from './upkeep/promote-due-jobs.js';
import { pruneFinishedJobs } from './upkeep/prune-finished-jobs.js';
import { rescueLostJobs } from './upkeep/rescue-lost-jobs.js';
import { tendStickyQueues } from './upkeep/tend-sticky-queues.js';
import { workService } from './work-service.js';

export function queuePart(context: Context): Part<{
  queues: Implementation<typeof Queues>;
  work: Implementation<typeof Work>;
  gauges: Implementation<typeof Gauges>;
}> {
  const idleWorkers = new IdleWorkers(context.db);
  return {
    migrations,
    upkeep: [
      promoteDueJobs,
      rescueLostJobs,
      expireDeadlines,
      followNudges,
      tendStickyQueues,
      pruneFinishedJobs,
      foldCounts,
    ],
    chores: [followUp],
    services: {
      queues: queuesService(context.db, idleWorkers),
      work: workService(context, idleWorkers),
      gauges: { measure: ({ since }) => context.db.read((tx) => measure(tx, since)) },
    },
  };
}
