import { open } from '../../dist/index.js';

export async function connect({ url, run, token }) {
  const waybill = await open(url, url.startsWith('postgres') ? { schema: run } : { token });
  const queue = waybill.queue('bench');
  return {
    waybill,
    placement: waybill.placement,
    add: (data, options) => queue.add(data, options),
    addMany: (items) => queue.addMany(items.map((data) => ({ data }))),
    addOnce: (data, id) => queue.add(data, { dedupe: { id } }),
    limitRate: (max, per) => queue.configure({ rateLimit: { max, per } }),
    addFlow(parts, whole) {
      const inputs = parts.map((data, n) => ({ name: `part-${n}`, queue, data }));
      return waybill.addFlow([...inputs, { queue, data: whole, after: inputs.map(({ name }) => name) }]);
    },
    workFlows(concurrency, handler) {
      const worker = queue.work((job) => handler(job.inputs), { concurrency });
      return () => worker.close();
    },
    work(concurrency, handler) {
      const worker = queue.work((job) => handler(job.data), { concurrency });
      return () => worker.close();
    },
    close: () => waybill.close(),
  };
}
