import { callers, count } from '../callers.js';

/** Each thing that a task may do, by the library. The other interfaces do the same things under the same names. */
export function libraryDoor(waybill) {
  const { state, blobs, placement, checksums, elections, tokens, shuffler } = waybill;
  const queues = new Map();
  const queue = (name) => queues.get(name) ?? queues.set(name, waybill.queue(name)).get(name);

  async function untilDrained(name, worker) {
    await queue(name).drained();
    await worker.close();
  }

  const workWith = (name, handler) => untilDrained(name, queue(name).work(handler, { concurrency: callers }));

  return {
    add: (name, data, options) => queue(name).add(data, options),
    addMany: (name, records) => queue(name).addMany(records.map((data) => ({ data }))),
    addNew: (name, records) => queue(name).addMany(records.map((data) => ({ data, dedupe: { id: String(data.n) } }))),
    addFlow(name, [whole, ...parts]) {
      const inputs = parts.map((data, n) => ({ name: `part-${n}`, queue: queue(name), data }));
      return waybill.addFlow([...inputs, { queue: queue(name), data: whole, after: inputs.map((part) => part.name) }]);
    },
    work: (name, _, { fail } = {}) =>
      workWith(name, ({ inputs }) => {
        if (fail) throw new Error('The mailbox is full.');
        return inputs.length;
      }),
    workAndReport: (name) =>
      workWith(name, (job) => {
        job.log('Half way.');
        return job.progress(0.5);
      }),
    workBatches: (name) =>
      untilDrained(
        name,
        queue(name).workBatch(() => {}),
      ),
    getJob: (name, id) => queue(name).get(id),
    result: (name, id) => queue(name).waitForResult(id),
    cancelJob: (name, id) => queue(name).cancel(id),
    counts: (name) => queue(name).counts(),
    listJobs: (name) => count(queue(name).list({ state: 'waiting' })),
    manage: (name, action, which) => queue(name)[action]({ state: which }),
    async seeEvents(name, wanted, cause) {
      const events = queue(name).events();
      await events.ready;
      await Promise.all([cause(), count(events, wanted)]);
    },
    schedule: (name, key, cron) => queue(name).schedule(key, { cron, timezone: 'Asia/Tokyo' }),
    listSchedules: async (name) => (await queue(name).schedules()).length,

    assign: (pool, key) => placement.pool(pool).assign(key),
    lookup: (pool, key) => placement.pool(pool).lookup(key),
    elect: (name) => elections.try(name, { for: '1h' }),
    async usePermit(name, value) {
      const permits = waybill.permits(name);
      await permits.redeem(await permits.issue(value));
    },
    async useChecksum(family, key) {
      await checksums.set(family, key, 'c0ffee');
      await checksums.get(family, key);
    },
    createToken: (name) => tokens.create({ name, allow: { add: ['a'] } }),

    putFile: async (path) => (await blobs.put({ path })).id,
    saveFile: (id, path) => blobs.saveTo(id, path),
    putBytes: async (bytes) => (await blobs.put(bytes)).id,
    readBytes: (id, range) => blobs.bytes(id, range),
    deleteBlob: (id) => blobs.delete(id),
    addWithFile: (name, bytes) => queue(name).add(null, { files: { input: bytes } }),

    put: (key, value) => state.put(key, value),
    putMany: (entries) => state.putMany(entries),
    get: (key) => state.get(key),
    listKeys: (expression) => count(state.list(expression)),
    deleteKeys: (expression) => state.deleteMatching(expression),
    async seeChanges(expression, wanted, cause) {
      await Promise.all([count(state.watch(expression), wanted), cause()]);
    },

    submit: (envelope) => shuffler.submit(envelope),
  };
}
