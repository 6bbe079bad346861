import type { Context } from '../db/part.js';
import type { Gauges } from '../generated/waybill/local/oversight_pb.js';
import type { Implementation } from '../support/service.js';
import { eventsService } from './events-service.js';
import { IdleWorkers } from './idle-workers.js';
import { migrations } from './migrations.js';
import { queuesService } from './queues-service.js';
import { chores } from './rules/follow-up.js';
import { measure } from './rules/measure.js';
import { schedulesService } from './schedules-service.js';
import { expireDeadlines } from './upkeep/expire-deadlines.js';
import { expireUnstartedJobs } from './upkeep/expire-unstarted-jobs.js';
import { fireSchedules } from './upkeep/fire-schedules.js';
import { foldCounts } from './upkeep/fold-counts.js';
import { followNudges } from './upkeep/follow-nudges.js';
import { promoteDueJobs } from './upkeep/promote-due-jobs.js';
import { pruneFinishedJobs } from './upkeep/prune-finished-jobs.js';
import { rescueLostJobs } from './upkeep/rescue-lost-jobs.js';
import { sweeps } from './upkeep/sweeps.js';
import { tendStickyQueues } from './upkeep/tend-sticky-queues.js';
import { workService } from './work-service.js';

export function queuePart(context: Context) {
  const idleWorkers = new IdleWorkers(context.db);
  const gauges: Implementation<typeof Gauges> = { measure: ({ since }) => context.db.read((tx) => measure(tx, since)) };
  return {
    migrations,
    chores,
    upkeep: [
      promoteDueJobs,
      fireSchedules(context.random),
      rescueLostJobs,
      expireDeadlines,
      expireUnstartedJobs,
      followNudges,
      tendStickyQueues(context.clock),
      pruneFinishedJobs,
      foldCounts,
      ...sweeps,
    ],
    services: {
      queues: queuesService(context.db, idleWorkers),
      work: workService(context, idleWorkers),
      schedules: schedulesService(context),
      events: eventsService(context),
      gauges,
    },
  };
}
