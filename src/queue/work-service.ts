import type { Context } from '../db/part.js';
import { longIdleMs } from '../db/upkeep.js';
import { watch } from '../db/watch.js';
import type { Work } from '../generated/waybill/v1/queue_pb.js';
import { Bell } from '../support/bell.js';
import type { Call, Implementation } from '../support/service.js';
import { onAbort, pause, waitUpTo } from '../support/signals.js';
import { jobTakenError } from './errors.js';
import type { IdleWorkers } from './idle-workers.js';
import type { ExchangeRequest, ExchangeResponse } from './messages.js';
import { exchange, requireHolder } from './rules/exchange.js';
import { extendDeadline } from './rules/extend.js';
import { attachFile } from './rules/files.js';
import { Fronts } from './rules/fronts.js';
import { readInputs } from './rules/inputs.js';
import { recordReport } from './rules/report.js';
import { releaseStrays, review } from './rules/review.js';
import { topics } from './topics.js';

/** This many outcomes keep PostgreSQL busy for some milliseconds. */
const lengthyOutcomes = 128;

export function workService(context: Context, idleWorkers: IdleWorkers): Implementation<typeof Work> {
  const { db, clock, random } = context;
  const fronts = new Fronts();
  const exchangeNow = (request: ExchangeRequest, { caller }: Call) =>
    db[request.outcomes.length < lengthyOutcomes ? 'write' : 'writeLengthy']((tx) =>
      exchange(tx, caller, request, random, fronts),
    );

  async function exchangeWhenReady(request: ExchangeRequest, call: Call, signal: AbortSignal) {
    const arrivedAt = clock.now();
    async function exchangeUnlessHeld(): Promise<ExchangeResponse | number> {
      const waitedMs = Math.max(0, Math.floor(clock.now() - arrivedAt) - 1);
      const { heldMs, ...response } = await exchangeNow(request, call);
      return heldMs === undefined ? { ...response, waitedMs } : Math.min(heldMs, longIdleMs);
    }

    for (let misses = 0; ; misses++) {
      await idleWorkers.wait(request, signal);
      const response = await watch(context, [topics.ended(request.queue)], signal, exchangeUnlessHeld);
      if (response.jobs.length === 0) {
        // Jobs can look ready while a stalled process has them locked.
        if (misses > 2) await pause(Math.min(misses, 50), signal);
      } else if (call.signal.aborted) {
        await db.write((tx) => releaseStrays(tx, request.clientId, response.jobs));
      } else return response;
    }
  }

  return {
    async exchange(request, call) {
      if (!request.waitMs || request.outcomes.length + request.started.length > 0) {
        const { heldMs: _, ...response } = await exchangeNow(request, call);
        return response;
      }
      const response = await waitUpTo(request.waitMs, call.signal, (signal) =>
        exchangeWhenReady(request, call, signal),
      );
      return response ?? { jobs: [], refused: [] };
    },

    async extend(request) {
      if (!(await db.write((tx) => extendDeadline(tx, request)))) throw jobTakenError(request.id);
      return {};
    },

    async report(request, { caller }) {
      const [held] = await db.write((tx) =>
        Promise.all([recordReport(tx, request), requireHolder(tx, caller, request.clientId)]),
      );
      if (!held) throw jobTakenError(request.id);
      return {};
    },

    async attach(request, { caller }) {
      await db.write((tx) =>
        Promise.all([attachFile(tx, caller, request), requireHolder(tx, caller, request.clientId)]),
      );
      return {};
    },

    readInputs: (request) => db.read((tx) => readInputs(tx, request)),

    review: (request, { caller }) => review(db, caller, request),

    async *watchHeld({ clientId }, { signal }) {
      const bell = new Bell();
      const stops = [db.notices.listen(topics.taken(clientId), bell.ring), onAbort(signal, bell.ring)];
      try {
        for (await bell.wait(); !signal.aborted; await bell.wait()) yield {};
      } finally {
        for (const stop of stops) stop();
      }
    },
  };
}
