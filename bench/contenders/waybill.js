import { open } from '../../dist/index.js';

export async function connect({ url, run, token }) {
  const waybill = await open(url, url.startsWith('postgres') ? { schema: run } : { token });
  const queue = waybill.queue('bench');
  return {
    waybill,
    placement: waybill.placement,
    add: (data, options) => queue.add(data, options),
    addMany: (items) => queue.addMany(items.map((data) => ({ data }))),
    work(concurrency, handler) {
      const worker = queue.work((job) => handler(job.data), { concurrency });
      return () => worker.close();
    },
    close: () => waybill.close(),
  };
}
