import type { Context } from '../db/part.js';
import type { UpkeepTask } from '../db/upkeep.js';
import { Monitor } from '../generated/waybill/v1/monitor_pb.js';
import type { Work } from '../generated/waybill/v1/queue_pb.js';
import type { Clock } from '../support/clock.js';
import { keepSuccess } from '../support/keep-success.js';
import { lazyService } from '../support/lazy-service.js';
import type { Implementation } from '../support/service.js';
import type { Storage } from './disks.js';
import { noteAttendance } from './rules/attendance.js';
import { readingMs } from './spans.js';
import { migrations } from './tables.js';

/** It wraps the queue's `work` service, to note who works what from its reviews. Most of its code loads after `open()`. */
export function monitorPart({ db, clock }: Context, work: Implementation<typeof Work>, storage: Storage) {
  const review: typeof work.review = async (request, call) => {
    const response = await work.review(request, call);
    // A worker never waits for this, and its next review makes up for a failure.
    noteAttendance(db, call.caller, request).catch(() => {});
    return response;
  };
  const load = keepSuccess(async () => (await import('./monitor-service.js')).monitorService(db, storage));
  const monitor = lazyService(Monitor, load);
  return { migrations, upkeep: [asEachStepEnds(clock)], services: { monitor, work: { ...work, review } } };
}

function asEachStepEnds(clock: Clock): UpkeepTask {
  let passes = 0;
  return {
    async run(db, leads) {
      const leftMs = readingMs - (clock.now() % readingMs);
      if (passes++ > 0) await (await import('./upkeep/record-history.js')).recordHistory(db, leads);
      // A timer can fire a moment early.
      return leftMs < readingMs / 10 ? leftMs + readingMs : leftMs;
    },
  };
}
