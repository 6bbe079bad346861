import type { Database } from '../db/database.js';
import { Waiters } from '../db/waiters.js';
import type { Queues } from '../generated/waybill/v1/queue_pb.js';
import { quote } from '../support/names.js';
import { type Call, canSee, deniedError, type Implementation } from '../support/service.js';
import { waitUpTo } from '../support/signals.js';
import { Turnstile } from '../support/turnstile.js';
import type { IdleWorkers } from './idle-workers.js';
import type { JobRequest } from './messages.js';
import { add } from './rules/add.js';
import { releaseDedupe } from './rules/aliases.js';
import { manage } from './rules/manage.js';
import { describeQueue, describeQueues, getJob, listJobs } from './rules/read.js';
import { drainedQueues, endedJobs } from './rules/readiness.js';
import { configure } from './rules/settings.js';
import { hasEnded } from './states.js';
import { topics } from './topics.js';

/** A job can be 32 MiB, so only this many reads of jobs are in memory at once. */
const maxJobReads = 8;

export function queuesService(db: Database, idleWorkers: IdleWorkers): Implementation<typeof Queues> {
  const awaitingEnd = new Waiters(db, endedJobs);
  const awaitingDrain = new Waiters(db, drainedQueues);
  const jobReads = new Turnstile(maxJobReads);

  const get = (request: JobRequest, { caller }: Call) =>
    jobReads.pass(() => db.read(async (tx) => ({ job: await getJob(tx, request, caller) })));

  async function awaitEnd(request: JobRequest, call: Call, signal: AbortSignal) {
    // Even a wait would show that another owner's job exists.
    if (call.caller.ownJobsOnly && !(await get(request, call)).job) return {};
    for (;;) {
      await awaitingEnd.wait(topics.ended(request.queue), request.id, signal);
      const { job } = await get(request, call);
      // Someone may have retried it in between.
      if (!job || hasEnded(job.state)) return { job };
    }
  }

  return {
    add(request, { caller }) {
      const stored = add(db, { caller, parts: [request] });
      // Woken now, an idle worker's claim joins the same commit, and the job starts one sync sooner.
      idleWorkers.wakeOne(request.queue);
      return stored;
    },

    async addFlow({ parts }, { caller }) {
      const barred = parts.find(({ queue }) => !canSee(caller, queue));
      if (barred) throw deniedError(caller.name, `add on ${quote(barred.queue)}`);
      return add(db, { caller, parts });
    },

    releaseDedupe: ({ queue, dedupe }, { caller }) =>
      db.write(async (tx) => ({ changed: Number(await releaseDedupe(tx, caller, queue, dedupe)) })),

    get,

    async awaitEnd(request, call) {
      if (request.waitMs === undefined) return awaitEnd(request, call, call.signal);
      const ended = await waitUpTo(request.waitMs, call.signal, (signal) => awaitEnd(request, call, signal));
      return ended ?? get(request, call);
    },

    async awaitDrained({ queue }, { signal }) {
      await awaitingDrain.wait(topics.ended(queue), queue, signal);
      return {};
    },

    list: (request) => jobReads.pass(() => db.read((tx) => listJobs(tx, request))),
    describe: ({ queue }) => db.read((tx) => describeQueue(tx, queue)),

    async listQueues(_, { caller }) {
      return { queues: (await db.read(describeQueues)).filter(({ name }) => canSee(caller, name)) };
    },

    async configure(request) {
      await db.write((tx) => configure(tx, request));
      return {};
    },

    cancel: async (selection, { caller }) => ({ changed: await manage(db, caller, 'cancel', selection) }),
    retry: async (selection, { caller }) => ({ changed: await manage(db, caller, 'retry', selection) }),
    purge: async (selection, { caller }) => ({ changed: await manage(db, caller, 'purge', selection) }),
  };
}
