import type { Context } from '../db/part.js';
import { watch } from '../db/watch.js';
import type { Events } from '../generated/waybill/v1/events_pb.js';
import { systemClock } from '../support/clock.js';
import type { Implementation } from '../support/service.js';
import { waitUpTo } from '../support/signals.js';
import { forgetEvents, unreadEvents, unwatchQueue, watchQueue } from './rules/events.js';
import { topics } from './topics.js';

/** Nothing announces that a job has started or been blocked, since that would cost queues that nobody watches. */
const pollMs = 250;

export function eventsService(context: Context): Implementation<typeof Events> {
  const { db } = context;
  return {
    async watch(request, { caller }) {
      await db.write((tx) => watchQueue(tx, caller, request));
      return {};
    },

    async awaitEvents(request, { caller, signal }) {
      const { queue, seen, waitMs } = request;
      if (seen.length > 0) await db.write((tx) => forgetEvents(tx, caller, request));
      const announced = [topics.ready(queue), topics.ended(queue), topics.delayed];
      const batches = await waitUpTo(waitMs, signal, (until) =>
        watch({ db, clock: systemClock }, announced, until, async () => {
          const unread = await db.read((tx) => unreadEvents(tx, caller, request));
          return unread.length > 0 ? unread : pollMs;
        }),
      );
      return { batches: batches ?? [] };
    },

    async unwatch(request, { caller }) {
      await db.write((tx) => unwatchQueue(tx, caller, request));
      return {};
    },
  };
}
