import type { Database } from '../db/database.js';
import { Waiters } from '../db/waiters.js';
import type { Queues } from '../generated/waybill/v1/queue_pb.js';
import type { Implementation } from '../support/service.js';
import { add } from './rules/add.js';
import { manage } from './rules/manage.js';
import { describeQueue, describeQueues, getJob, listJobs } from './rules/read.js';
import { drainedQueues, endedJobs } from './rules/readiness.js';
import { configure } from './rules/settings.js';
import { hasEnded } from './states.js';
import { topics } from './topics.js';

/** `idleWorkers` are the calls that wait for a ready job. */
export function queuesService(db: Database, idleWorkers: Waiters): Implementation<typeof Queues> {
  const awaitingEnd = new Waiters(db, endedJobs);
  const awaitingDrain = new Waiters(db, drainedQueues);

  return {
    async add({ queue, jobs }, { caller }) {
      const stored = add(db, { queue, jobs, owner: caller.name });
      // Woken now, an idle worker's claim joins the same commit, and the job starts one sync sooner.
      idleWorkers.releaseFirst(topics.ready(queue));
      await stored;
      return {};
    },

    get: (request) => db.read(async (tx) => ({ job: await getJob(tx, request) })),

    async awaitEnd(request, { signal }) {
      for (;;) {
        await awaitingEnd.wait(topics.ended(request.queue), request.id, signal);
        const job = await db.read((tx) => getJob(tx, request));
        // Someone may have retried it in between.
        if (!job || hasEnded(job.state)) return { job };
      }
    },

    async awaitDrained({ queue }, { signal }) {
      await awaitingDrain.wait(topics.ended(queue), queue, signal);
      return {};
    },

    list: (request) => db.read((tx) => listJobs(tx, request)),
    describe: ({ queue }) => db.read((tx) => describeQueue(tx, queue)),
    listQueues: () => db.read(async (tx) => ({ queues: await describeQueues(tx) })),

    async configure(request) {
      await db.write((tx) => configure(tx, request));
      return {};
    },

    cancel: async (selection) => ({ changed: await manage(db, 'cancel', selection) }),
    retry: async (selection) => ({ changed: await manage(db, 'retry', selection) }),
    purge: async (selection) => ({ changed: await manage(db, 'purge', selection) }),
  };
}
